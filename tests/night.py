"""Runs for the views to show."""

#: Markup of every kind that a view might obey.
NASTY = "<img src=x onerror=alert(1)> [bold red]x[/] [/nope] **b** | @octocat #1 `t` \x1b]0;pwned\x07 \x1b[2J"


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
