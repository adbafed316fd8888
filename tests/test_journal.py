"""A journal from another version, and one that is damaged."""

import sqlite3
from contextlib import closing

import pytest
from make_journal import FOLDER, PLACE

import treadle
from treadle.journal import database

pytest_plugins = ["inprocess"]


@pytest.fixture
def journal(here):
    """The one that is kept from this version."""
    here.state.mkdir()
    here.step("10-a")
    with closing(sqlite3.connect(here.state / "journal.db")) as db:
        kept = (FOLDER / f"{database.VERSION}.sql").read_text().replace(PLACE, str(here.outside))
        db.executescript(f"PRAGMA journal_mode = WAL; {kept}")
    return here.state / "journal.db"


def test_the_kept_journal_has_this_versions_schema(journal):
    query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with database.connect() as kept, closing(database.scratch()) as new:
        assert [*map(tuple, kept.execute(query))] == [*map(tuple, new.execute(query))], "run make_journal.py"


def test_the_kept_journal_opens_whole(journal, here):
    runs = {run["state"]: run["id"] for run in here.treadle("list", "--all", "--json").json}
    assert list(runs) == ["blocked", "waiting", "passed", "queued"]
    steps = {state: treadle.status(run).steps for state, run in runs.items()}
    (greet,), (shout,) = steps["passed"], steps["waiting"]
    assert (greet.proof, len(greet.commits), [one.kind for one in greet.attempts]) == (
        "checked",
        1,
        ["run", "repair"],
    )
    assert shout.state == "waiting" and shout.approval
    assert [(step.id, step.state) for step in steps["blocked"]] == [("note", "passed"), ("quit", "blocked")]
    assert "it cannot be done" in here.treadle("events", "bailed").out
    with database.connect() as db:
        assert db.execute("SELECT step FROM artifacts WHERE key = 'note'").fetchone()[0] == "note"
    assert "garden" in here.treadle("queue", "list", "--json").out


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_newer_journal_is_refused_untouched(journal, here):
    with closing(sqlite3.connect(journal)) as db:
        db.execute(f"PRAGMA user_version = {database.VERSION + 1}")
    before, run = contents(here.state), ("run", "plan", "--agent", here.agent)
    for command in (run, (*run, "--detach"), (*run, "--queue"), ("list",), ("rm", "passed"), ("clean",)):
        assert "upgrade treadle" in here.treadle(*command, code=2).err
    assert contents(here.state) == before and here.calls == []


DAMAGE = {
    "emptied": lambda data: b"",
    "overwritten": lambda data: b"not a database\n" * 500,
    "cut short": lambda data: data[: len(data) // 2],
    "whole only in its first page": lambda data: data[:4096] + bytes(len(data) - 4096),
    "garbled in its schema": lambda data: data.replace(b"CREATE TABLE runs", b"CREATE TABLE ruin"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_journal_is_named_and_left_as_it_is(journal, here, damage):
    journal.write_bytes(damaged := DAMAGE[damage](journal.read_bytes()))
    for call in (lambda: treadle.status("passed"), lambda: treadle.run("plan", agent=here.agent)):
        with pytest.raises(treadle.Refused, match=r"(?s)journal\.db: the journal is damaged.*move it away"):
            call()
    assert journal.read_bytes() == damaged and here.calls == []


def test_damage_that_only_a_query_meets_gets_the_same_message(journal, here):
    with closing(sqlite3.connect(journal)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'runs'").fetchone()
    with journal.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    for command in (("list",), ("run", "plan", "--agent", here.agent, "--detach")):
        assert "the journal is damaged" in here.treadle(*command, code=2).err


def test_a_journal_that_was_moved_away_leaves_nothing_to_the_next(project):
    project.step("10-a", 'touch "$OUT/there"; sleep 100')
    runner = project.launch()
    project.wait_for("there")
    runner.kill()  # which leaves SQLite's log beside the journal
    runner.wait()
    (project.state / "journal.db").rename(project.outside / "journal.db")
    project.does("a", "touch a")
    assert project.run().attempts() == [("run", "passed", None)]
    assert len(project.treadle("list", "--json").json) == 1
