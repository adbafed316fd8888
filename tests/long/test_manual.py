"""The manual's shell blocks are typed as they stand, in a real shell, each page in a project of its own.

Only the agent is replaced, and a run's id.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading

import pytest
import yaml
from harness import PASS, eventually, script
from kit import modelstub
from test_docs import PAGES, ROOT, blocks, write_named
from test_role_reviews import advice
from test_writing import proposal

#: `test_docs.py` and `test_examples.py` run these.
ELSEWHERE = ("guide.md", "../examples/README.md")
#: For each page, the function that sets its scene and types it.
READ = {}
#: It does what a step, a stage or a question asks for, and otherwise makes a file.
AGENT = f"""
    [ -z "$TREADLE_STAGE" ] || exec agent
    cat > /dev/null
    [ ! -e "$OUT/answer" ] || exec cat "$OUT/answer"
    case $TREADLE_STEP in
      slugify) echo 'def slugify(t): return "-".join(t.lower().split())' > slug.py ;;
      document) echo slugify >> README.md ;;
      late-fees) mkdir -p lending; echo 20 > lending/fees.txt ;;
      *) echo "$TREADLE_RUN" > "$TREADLE_STEP.md" ;;
    esac
    {PASS}
"""


class Reader:
    """A project with the guide's plan, and the shell in which a page's lines are typed."""

    def __init__(self, project):
        self.project, self.untyped = project, []
        script(project.bin / "helper", AGENT)
        script(project.bin / "pytest", 'exec python -m pytest "$@"')
        project.env |= {"TREADLE_AGENT": "cmd:helper", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        write_named(project, blocks("guide.md", "markdown"))
        project.commit({"tests/test_nothing.py": "def test_nothing(): pass\n"})

    def open(self, page):
        self.untyped = commands(page)
        write_named(self.project, blocks(page, "yaml"), edit=without_accounts)

    def type(self, count=None, then=""):
        """The page's next lines, or all that are left."""
        count = len(self.untyped) if count is None else count
        lines, self.untyped = self.untyped[:count], self.untyped[count:]
        text = without_accounts("\n".join(lines)).replace("k3f9x2", then)
        project = self.project
        done = subprocess.run(
            ["sh", "-ec", text], cwd=project.root, env=project.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def answers(self, text):
        (self.project.outside / "answer").write_text(text)

    def ended(self, *run):
        def look():
            found = self.project.treadle("status", *run, "--json").json
            return found["state"] not in ("queued", "running") and found

        found = eventually(look, 120)
        assert found["state"] == "passed", found["reason"]
        return found["id"]


def without_accounts(text):
    return re.sub(r"(--agent|--provider|runtime:) (claude|codex)\S*", r"\1 cmd:helper", text)


def commands(page):
    """Its lines that call treadle, but for the cluster's, with all that is optional left out."""
    lines = "".join(blocks(page, "sh")).splitlines() + [
        line[2:] for line in "".join(blocks(page, "console", "text")).splitlines() if line.startswith("$ ")
    ]
    ours = (line for line in lines if re.match(r"(export |(\w+=\S+ )*treadle\b)", line))
    return [re.sub(r" \[.*\]$", "", line) for line in ours if "--cluster" not in line]


def reads(page):
    return lambda function: READ.setdefault(page, function)


@reads("../README.md")
def readme(reader, project):
    project.commit({"TODO.md": "- [ ] Say hello\n"})
    assert "passed" in reader.type()
    assert project.landed() == ["slugify", "document", "say-hello"]


@reads("agents.md")
def agents(reader, project):
    (project.bin / "agent").unlink()  # Cursor's program has that name
    shown = blocks("agents.md", "console")[0].splitlines()[1:]
    assert [line.split() for line in reader.type().splitlines()[: len(shown)]] == [*map(str.split, shown)]


@reads("api-models.md")
def api_models(reader, project):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    (project.bin / "bwrap").symlink_to(shutil.which("bwrap"))
    shutil.rmtree(project.root / "tasks")
    project.commit({"tasks/slug/10-review-all.md": r"@stub say STATUS: PASS\nNEXT_PROMPT_SAFE: yes"})
    with modelstub.Server(0, project.outside / "requests") as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            project.env["ANTHROPIC_BASE_URL"] = url = f"http://127.0.0.1:{server.server_port}"
            reader.untyped = [line.replace("http://localhost:11434", url) for line in reader.untyped]
            assert "anthropic" in reader.type(2)
            project.treadle("rm", reader.ended())
            assert "openai" in reader.type()
        finally:
            server.shutdown()


@reads("bundled.md")
def bundled(reader, project):
    project.git("push", "origin", "main")
    project.issue("Add hello", "# Add hello")
    project.alter(number=42, url=project.items[0]["url"].replace("/1", "/42"))
    project.ci("echo SUCCESS")
    reader.type(1)
    reader.ended()
    reader.type()
    assert project.tree() == ["hello"] and project.read("hello.txt") == "hello\n"


@reads("lanes.md")
def lanes(reader, project):
    script(project.bin / "npm", 'test "$1" = ci && test -e .env')
    project.write(".gitignore", ".env\n")
    project.write(".env", "A=1\n")
    project.commit({f"tasks/api/{n}-part{n}.md": "---\ndepends_on: []\n---\nWork.\n" for n in (1, 2)})
    reader.type(1)
    project.treadle("rm", reader.ended())
    reader.type()
    assert sorted(project.landed()) == ["1-part1", "1-part1", "2-part2", "2-part2"]


@reads("machine.md")
def machine(reader, project):
    assert "git" in reader.type()


@reads("packets.md")
def packets(reader, project):
    for name in ("site", "data"):
        project.git("clone", "--quiet", ".", name)
    assert "runner=DOWN prompt=01" in reader.type()
    assert project.git("-C", "site", "log", "-1", "--format=%s") == "chore: list-the-beds"


@reads("pipelines.md")
def pipelines(reader, project):
    project.write(".gremlins/docs.yaml", blocks("pipelines.md", "yaml")[0])
    script(project.root / "spell.sh", "test -e docs/bees.md")
    project.commit({".gremlins/respell.md": "Mend it."})
    project.stage("notes", 'echo Bees. > "$A/notes.md"')
    project.stage("fix", "mkdir docs; echo Bees. > docs/bees.md")
    reader.type(1)
    first = reader.ended()
    assert first in reader.type(2) and "bees" in project.sent("notes")
    reader.type(then=reader.ended())
    assert project.files() == ["docs/bees.md"]


@reads("proof.md")
def proof(reader, project):
    project.git("fetch", "origin")
    project.treadle("run", "tasks/slug")
    assert reader.type().count("recheck: passed") == 2


@reads("queue.md")
def queue(reader, project):
    project.commit({"Makefile": 'docs:\n\ttouch "$$OUT/docs"\n'})
    try:
        assert "make docs" in reader.type()
        project.wait_for("docs")
        reader.ended()
    finally:
        project.treadle("scheduler", "stop")


@reads("roles.md")
def roles(reader, project):
    project.commit({"pyproject.toml": "[project]\nname = 'slug'\n"})
    reader.answers(json.dumps({"recommendations": [advice("set", "name", "Slugs", role="python-feature")]}))
    assert "Slugs" in reader.type() and "pytest" in project.read(".treadle/config.yaml")


@reads("task-lists.md")
def task_lists(reader, project):
    tasks = "## Phase 1: Setup\n- [ ] T001 [P] Add Book\n- [ ] T002 [P] Add Loan\n"
    project.commit({"TODO.md": "- [ ] Say hello\n", "specs/001-lending/tasks.md": tasks})
    reader.type()
    assert sorted(project.landed()) == ["T001", "T002", "say-hello"]


@reads("terminals.md")
def terminals(reader, project):
    (project.bin / "tmux").symlink_to(shutil.which("tmux"))
    script(project.bin / "helper", f'until test -e "$OUT/go"; do sleep 0.1; done\n{AGENT}')
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        project.env |= {"TMUX_TMPDIR": folder, "SHELL": "/bin/sh"}
        try:
            assert "tmux" in reader.type() and project.treadle("terminals", "--json").json == []
        finally:
            (project.outside / "go").touch()
            reader.ended()


@reads("watching.md")
def watching(reader, project):
    project.treadle("run", "tasks/slug")
    project.env["GITHUB_STEP_SUMMARY"] = str(summary := project.outside / "summary")
    assert 's1["slugify"]' in reader.type(then=reader.ended())
    assert "slugify" in summary.read_text() and "slugify" in (project.outside / "home/night.html").read_text()


@reads("workers.md")
def workers(reader, project):
    project.commit({"tasks/late-fees.md": "Charge 20 cents.\n"})
    reader.type()
    assert project.git("show", "work/clerk/late-fees:lending/fees.txt") == "20"


@reads("workspaces.md")
def workspaces(reader, project):
    front = yaml.safe_dump({"provider": "simulated", "repos": {"site": {"path": "../.."}}})
    project.write("plans/spring/prompt_runner_packet.md", f"---\n{front}---\n")
    project.commit({"plans/spring/prompts/01_dig.prompt.md": "Dig.\n"})
    project.git("clone", "--quiet", ".", "../site")
    project.git("-C", "../site", "branch", "--move", "trunk")
    assert "plans/spring" in reader.type()


@reads("writing.md")
def writing(reader, project):
    project.write("docs/reservations.md", "Let members reserve a book.\n")
    project.config()
    reader.answers(proposal())
    reader.type()
    assert len([*project.root.glob("tasks/*/00-specification.md")]) == 3
    assert "verify" in json.loads(project.read(".treadle/config.schema.json"))["properties"]


@pytest.mark.parametrize("page", READ)
def test_a_page_works_as_it_is_written(hub, page):
    reader = Reader(hub)
    reader.open(page)
    READ[page](reader, hub)
    assert reader.untyped == []


def test_no_page_is_left_out():
    pages = (os.path.relpath(page, ROOT / "docs") for page in PAGES)
    assert {page for page in pages if commands(page)} == {*READ, *ELSEWHERE}
