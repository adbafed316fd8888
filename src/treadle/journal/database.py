"""Opening the journal, and its schema."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

from treadle.journal.home import home, make_home, private_home
from treadle.journal.team_schema import TEAM_SCHEMA
from treadle.plan.errors import Problem, Refused
from treadle.process import locks

VERSION = 2

# Times are seconds since the epoch. Columns marked "json" hold JSON text.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    checkout TEXT NOT NULL,          -- an id kept in the git folder, which survives a move
    paths TEXT NOT NULL,             -- json: the plan's files or folder
    address TEXT NOT NULL,           -- the first of those, absolute
    repos TEXT NOT NULL,             -- json: where it works in each of its repositories
    repo TEXT NOT NULL, workdir TEXT NOT NULL, branch TEXT,
    start TEXT NOT NULL,             -- the commit at which the run began; empty until a queued run does
    options TEXT NOT NULL DEFAULT '{{}}',   -- json: the flags that `resume` remembers
    budget TEXT NOT NULL DEFAULT '{{}}',    -- json: the budgets that flags have set
    elapsed REAL NOT NULL DEFAULT 0,
    red TEXT NOT NULL DEFAULT '{{}}',       -- json: the tests of each check that was red at the start
    closed INTEGER NOT NULL DEFAULT 0,
    turn INTEGER NOT NULL DEFAULT 0, -- the order of the latest starts, whatever the clock has done
    pipeline TEXT, client TEXT, description TEXT, parent TEXT,
    stage TEXT, bail_class TEXT, bail_detail TEXT, external_outcome TEXT,
    state TEXT NOT NULL, reason TEXT, next TEXT, waiting_until REAL,
    created_at REAL NOT NULL, started_at REAL NOT NULL, updated_at REAL NOT NULL, ended_at REAL
);
CREATE INDEX runs_by_checkout ON runs (checkout, turn);
CREATE INDEX runs_by_turn ON runs (turn);
CREATE TABLE sources (               -- the files that the loader read at the latest start
    run TEXT NOT NULL, path TEXT NOT NULL, digest TEXT,
    PRIMARY KEY (run, path)
) WITHOUT ROWID;
CREATE TABLE steps (
    run TEXT NOT NULL, id TEXT NOT NULL, position INTEGER NOT NULL,
    title TEXT NOT NULL, fingerprint TEXT NOT NULL, agent TEXT NOT NULL, model TEXT,
    labels TEXT NOT NULL DEFAULT '[]',     -- json
    needs TEXT,                      -- json: the steps that it needs; NULL if it only follows the one before
    checks TEXT NOT NULL DEFAULT '[]',     -- json: [check, passed, end of its output] when last judged
    state TEXT NOT NULL DEFAULT 'pending', proof TEXT, reason TEXT, activity TEXT, log TEXT, ref TEXT,
    commits TEXT NOT NULL DEFAULT '[]',    -- json
    kept INTEGER NOT NULL DEFAULT 0, -- it counts even where its commits are not on the branch
    findings TEXT NOT NULL DEFAULT '[]',   -- json: the checks that failed last
    failure_report TEXT,             -- json
    progress TEXT,                   -- json: how to go on with an unfinished step
    approval TEXT,                   -- json: what a person was asked, and answered
    flaky TEXT NOT NULL DEFAULT '[]',      -- json: the checks that passed only when run again
    control TEXT,                    -- json: how far it is, under agent control
    steers INTEGER NOT NULL DEFAULT 0,
    on_person INTEGER NOT NULL DEFAULT 0,  -- while it is waiting: whether only a person can end that
    outcome TEXT,                    -- what became of its child run
    answer TEXT, conversation TEXT, workdir TEXT,
    started_at REAL, ended_at REAL,
    PRIMARY KEY (run, id)
);
CREATE TABLE attempts (
    run TEXT NOT NULL, step TEXT NOT NULL, seq INTEGER NOT NULL,
    kind TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'running', failure TEXT,
    lane INTEGER NOT NULL DEFAULT 0, -- 0 is the run's own checkout
    conversation TEXT,
    totals TEXT,                     -- json: the conversation's usage so far, as the agent counts it
    spans TEXT NOT NULL DEFAULT '[]',      -- json: [repository, commit before, commit after] of its work
    input_tokens INTEGER, cached_input_tokens INTEGER, output_tokens INTEGER, reasoning_tokens INTEGER,
    cost_usd REAL,
    started_at REAL NOT NULL, ended_at REAL,
    PRIMARY KEY (run, step, seq)
);
CREATE INDEX attempts_by_conversation ON attempts (conversation) WHERE conversation IS NOT NULL;
CREATE TABLE calls (                 -- each call of an agent, with its share of its attempt's usage
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, step TEXT NOT NULL, attempt INTEGER NOT NULL,
    purpose TEXT NOT NULL, agent TEXT NOT NULL, model TEXT, worker TEXT,
    input_tokens INTEGER, cached_input_tokens INTEGER, output_tokens INTEGER, reasoning_tokens INTEGER,
    cost_usd REAL
);
CREATE INDEX calls_by_run ON calls (run);
CREATE TABLE landings (              -- a row each time that a step passes
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, step TEXT NOT NULL,
    landing TEXT NOT NULL,           -- json: its edits
    checks TEXT NOT NULL,            -- json: its own checks, to run them again
    rejected INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX landings_by_step ON landings (run, step);
CREATE TABLE requests (              -- what people have asked of a run: steer, amend, relax, view
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL,               -- or a plan's address, until its first run starts
    step TEXT, kind TEXT NOT NULL,
    value TEXT NOT NULL,             -- json
    author TEXT NOT NULL, reason TEXT, timing TEXT,
    state TEXT NOT NULL DEFAULT 'applied', note TEXT, time REAL NOT NULL
);
CREATE INDEX requests_by_run ON requests (run);
CREATE TABLE artifacts (             -- a row each time that a key is bound, or with no uri unbound
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, scope TEXT NOT NULL, key TEXT NOT NULL, uri TEXT, step TEXT
);
CREATE INDEX artifacts_by_run ON artifacts (run);
CREATE TABLE marks (                 -- what was decided at a group, a loop or a pass
    run TEXT NOT NULL, address TEXT NOT NULL,
    value TEXT NOT NULL,             -- json
    PRIMARY KEY (run, address)
) WITHOUT ROWID;
CREATE TABLE workspaces (id TEXT PRIMARY KEY, root TEXT NOT NULL, manifest TEXT NOT NULL) WITHOUT ROWID;
-- A tree and checks that passed on it, or a script that the user trusts.
CREATE TABLE green (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE events (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, run TEXT NOT NULL, step TEXT,
    type TEXT NOT NULL, severity TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run, id);
{TEAM_SCHEMA}
PRAGMA user_version = {VERSION};
COMMIT;
"""

_in_memory: ContextVar[sqlite3.Connection | None] = ContextVar("in_memory", default=None)


@contextmanager
def connect(*, create: bool = False) -> Iterator[sqlite3.Connection]:
    """The journal. Where there is none yet, and without `create`, an empty one in memory."""
    if db := _in_memory.get():
        yield db
        return
    path = home() / "journal.db"
    if create and not path.exists():
        with _explained(path):
            _create()
    with (
        _explained(path),
        closing(
            sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            if path.exists()
            else scratch()
        ) as db,
    ):
        db.row_factory = sqlite3.Row
        if not (version := db.execute("PRAGMA user_version").fetchone()[0]):
            raise sqlite3.DatabaseError("it has no format number")
        if version != VERSION:
            cause = f"the journal has format {version}, and this treadle reads format {VERSION}"
            hint = "upgrade treadle" if version > VERSION else "move it away"
            raise Refused(Problem(cause, hint, str(path)))
        yield db


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Damage can come to light at any query. SQLite's other kinds of error are bugs of ours."""
    try:
        yield
    except sqlite3.OperationalError as error:
        hint = "check the disk's free space, and the folder's permissions"
        raise Refused(Problem(f"the journal cannot be used: {error}", hint, str(path))) from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        hint = "move it away, and a new one is begun; your commits and refs/treadle/ do not depend on it"
        cause = f"the journal is damaged, and cannot be read: {error}"
        raise Refused(Problem(cause, hint, str(path))) from error


@contextmanager
def embedded() -> Iterator[None]:
    """Meanwhile, the journal is in memory, and logs and locks are in a folder that is then removed."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="treadle-") as folder, closing(scratch()) as db:
        tokens = _in_memory.set(db), private_home.set(Path(folder).resolve())
        try:
            yield
        finally:
            _in_memory.reset(tokens[0])
            private_home.reset(tokens[1])


def scratch() -> sqlite3.Connection:
    """An empty journal in memory."""
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    db.executescript(_SCHEMA)
    return db


def _create() -> None:
    """Build the journal aside and publish it by rename, so that nobody sees half a schema."""
    folder = make_home()
    with open(locks.hold(folder / "journal.lock")):
        if not (folder / "journal.db").exists():
            # SQLite would play the log of a journal that was moved away into the new one.
            for left in list(folder.glob("journal.db-???")):
                left.rename(f"{left}.old")
            new = folder / f"journal-{os.urandom(4).hex()}.new"
            new.touch(0o600)
            with closing(sqlite3.connect(new, isolation_level=None)) as db:
                db.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")
            new.rename(folder / "journal.db")
