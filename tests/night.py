"""Runs for the views to show."""

from html.parser import HTMLParser

#: Markup of every kind that a view might obey.
NASTY = "<img src=x onerror=alert(1)> [bold red]x[/] [/nope] **b** | @octocat #1 `t` \x1b]0;pwned\x07 \x1b[2J"
#: A `notify` command, for `notices`.
RECORD = 'cat > "$OUT/$TREADLE_EVENT.json"; echo "$TREADLE_EVENT $TREADLE_SUMMARY" >> "$OUT/notices"'
PIPELINE = """
    stages:
      - name: check
        type: loop
        body:
          - name: test
            type: exec
            out: {status: file://session/s}
            options: {cmds: [echo testing, test -e fixed.txt]}
          - {name: fix, type: agent, prompt: "Fix it.\\n"}
      - name: reviews
        parallel:
          - {name: safety, type: agent, prompt: "Look.\\n"}
          - {name: style, type: agent, prompt: "Look.\\n"}
      - {name: ship, type: approval, prompt: "Ship <b>it</b>?\\n"}
"""


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def pipeline(pipes):
    """Two passes of a loop, a parallel group in which one child writes code, and a question."""
    pipes.stage("fix", "echo mended > fixed.txt")
    pipes.stage("style", "echo stray > stray.txt")
    return pipes.go(PIPELINE, code=3).json


def mixed(project):
    """With `-j 2 --keep-going`: a repair, a claim, a failure, a question, and a step that never starts."""
    project.step(
        "10-parse",
        '[ "$TREADLE_ATTEMPT" = 1 ] || echo ok > parse.txt',
        depends_on=[],
        verify="cat parse.txt && echo 12 tests passed",
    )
    project.step("20-notes", depends_on=["parse"])
    project.step("30-broken", depends_on=["parse"], verify="echo expected 3 got 4; false")
    project.step("40-deploy", depends_on=[], verify="true", approve=True)
    project.step("50-announce", depends_on=["notes", "deploy"])
    project.commit()
    return project.run("-j", "2", "--keep-going", code=1).json


def nasty(project, **keys):
    """A step whose title, answer, diff, file name and check's output are all `NASTY`."""
    (project.outside / "nasty").write_text(f"{NASTY}\n```\n</pre></style><script>alert(2)</script>\n")
    does = """cat "$OUT/nasty"; cp "$OUT/nasty" '<b>[i]é.txt'; printf 'caf\\351\\n' > latin.txt"""
    project.step("10-odd", does, body=f"# {NASTY}\n", **{"verify": 'cat "$OUT/nasty"', **keys})
    project.commit()


def notices(project):
    path = project.outside / "notices"
    return path.read_text().splitlines() if path.exists() else []
