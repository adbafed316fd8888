"""Writes tests/journals/N.sql: a journal of this version's format N, for later versions to migrate.

Run `python tests/make_journal.py` after a change to the schema. Once a format is released, its file stays as it is.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from harness import Project, make_tools
from packets import Packet
from pipelines import Pipelines

from treadle.journal.database import VERSION

FOLDER = Path(__file__).with_name("journals")
#: Stands for the folder that the runs were made in.
PLACE = "/example"
PIPELINE = """
    stages:
      - {name: note, type: exec, out: {note: file://session/note}, options: {cmds: ['echo hi > "$GREMLINS_ARTIFACT_DIR/note"']}}
      - {name: quit, type: agent, prompt: "Give up.\\n"}
"""


def make_runs(base, tools):
    """One that has passed after a repair, one that waits, one that has bailed, and one that is queued."""
    packet = Packet(Project(base, tools, "my repo"))
    packet.prompt("01", targets=["site", "data"])
    packet.run("--queue")

    project = Project(base, tools, "app")
    project.step("10-greet", "echo $TREADLE_ATTEMPT > greet.txt", verify="grep -q 2 greet.txt")
    project.run("--id=passed")
    project.step("10-shout", approve=True)
    (project.root / "plan/10-greet.md").unlink()
    project.run("--fresh", "--id=waiting", code=3)
    project.treadle(
        "amend", "shout", "--add-command", "true", "--reason", "one more check", "--author", "tester"
    )

    pipes = Pipelines(base, tools)
    pipes.stage("quit", "echo 'BAIL: other: it cannot be done'")
    pipes.go(PIPELINE, "--id=bailed", code=3)
    return project.state / "journal.db"


def dump():
    with tempfile.TemporaryDirectory() as folder:
        base = Path(folder).resolve()
        (base / "tools").mkdir()
        with closing(sqlite3.connect(make_runs(base, make_tools(base / "tools")))) as db:
            lines = [*db.iterdump(), f"PRAGMA user_version = {VERSION};\n"]
    return "\n".join(lines).replace(str(base), PLACE)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{VERSION}.sql").write_text(dump())
