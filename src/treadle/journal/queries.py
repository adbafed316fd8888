"""The journal's rows, for the code that acts on a run. `statuses.py` has what is shown of one."""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

from treadle.journal.records import AgentCall, Approval, rounded
from treadle.plan.usage import Usage

SUMS = ", ".join(f"sum({name}) AS {name}" for name in Usage._fields)


def utc(seconds: float) -> str:
    whole, millis = divmod(round(seconds * 1000), 1000)  # rounded as SQLite does
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(whole)) + f".{millis:03}Z"


def utc_in_sql(column: str) -> str:
    """In a long list, SQLite is quicker with times than Python."""
    return f"strftime('%Y-%m-%dT%H:%M:%fZ', {column}, 'unixepoch')"


def usage_in(row: Row) -> Usage:
    return rounded([row[name] for name in Usage._fields])


def run_row(db: Connection, run: str) -> Row:
    row: Row = db.execute("SELECT * FROM runs WHERE id = ?", (run,)).fetchone()
    return row


def step_rows(db: Connection, run: str) -> dict[str, Row]:
    return {
        row["id"]: row for row in db.execute("SELECT * FROM steps WHERE run = ? ORDER BY position", (run,))
    }


def attempt_rows(db: Connection, run: str, step: str) -> list[Row]:
    return db.execute(
        "SELECT * FROM attempts WHERE run = ? AND step = ? ORDER BY seq", (run, step)
    ).fetchall()


def commits(step: Row) -> list[str]:
    found: list[str] = json.loads(step["commits"])
    return found


def approval(step: Row) -> Approval | None:
    return Approval(**json.loads(step["approval"])) if step["approval"] else None


def step_row(db: Connection, run: str, step: str) -> Row:
    row: Row = db.execute("SELECT * FROM steps WHERE run = ? AND id = ?", (run, step)).fetchone()
    return row


def landings(db: Connection, run: str, step: str | None = None) -> list[Row]:
    query = f"SELECT * FROM landings WHERE run = :run {'AND step = :step' if step else ''} ORDER BY id"
    return db.execute(query, {"run": run, "step": step}).fetchall()


def requests(db: Connection, run: str) -> list[Row]:
    return db.execute("SELECT * FROM requests WHERE run = ? ORDER BY id", (run,)).fetchall()


def contract_edits(db: Connection, run: str, step: str | None = None) -> list[dict[str, Any]]:
    edits = (
        row for row in requests(db, run) if row["kind"] in ("amend", "relax") and step in (None, row["step"])
    )
    return [json.loads(row["value"]) for row in edits]


def repos(run: Row) -> dict[str, Path]:
    return {name: Path(path) for name, path in json.loads(run["repos"]).items()}


def latest_at(db: Connection, path: str) -> str | None:
    """The latest run whose plan is at a path, or that has one of its other repositories there."""
    query = "SELECT id FROM runs WHERE address = ? OR instr(repos, ?) AND workdir != ? ORDER BY turn DESC"
    row = db.execute(query, (path, json.dumps(path), path)).fetchone()
    return str(row[0]) if row else None


def has_unended_child(db: Connection, run: str) -> bool:
    return bool(db.execute("SELECT 1 FROM runs WHERE parent = ? AND ended_at IS NULL", (run,)).fetchone())


def is_green(db: Connection, key: str) -> bool:
    return bool(db.execute("SELECT 1 FROM green WHERE key = ?", (key,)).fetchone())


def run_usage(db: Connection, run: str) -> Usage:
    return usage_in(db.execute(f"SELECT {SUMS} FROM attempts WHERE run = ?", (run,)).fetchone())


def calls(db: Connection, run: str) -> dict[str, list[AgentCall]]:
    found: dict[str, list[AgentCall]] = {}
    for row in db.execute("SELECT * FROM calls WHERE run = ? ORDER BY id", (run,)):
        call = AgentCall(
            row["attempt"], row["purpose"], row["agent"], row["model"], usage_in(row), row["worker"]
        )
        found.setdefault(row["step"], []).append(call)
    return found


def call_usage(db: Connection, number: int) -> Usage:
    return usage_in(db.execute("SELECT * FROM calls WHERE id = ?", (number,)).fetchone())


def sources(db: Connection, run: str) -> dict[str, str | None]:
    return dict(db.execute("SELECT path, digest FROM sources WHERE run = ?", (run,)).fetchall())


def conversation_totals(db: Connection, conversation: str | None) -> Usage:
    query = "SELECT totals FROM attempts WHERE conversation = ? AND totals NOT NULL ORDER BY rowid DESC"
    row = db.execute(query, (conversation,)).fetchone()
    return Usage(*json.loads(row[0])) if row else Usage()


def ids_with_prefix(db: Connection, prefix: str) -> list[str]:
    """Where no id starts so, those that hold it anywhere."""
    found = [row[0] for row in db.execute("SELECT id FROM runs WHERE instr(id, ?)", (prefix,))]
    return [run for run in found if run.startswith(prefix)] or found


def latest(
    db: Connection, checkout: str | None, root: str, paths: Sequence[str] | None = None, begun: bool = False
) -> str | None:
    """The latest run in a checkout, of one plan or of any. With `begun`, not one that was only queued.

    A checkout that was moved keeps its runs. A copy does not get the original's.
    """
    query = "SELECT id, repo, paths FROM runs WHERE checkout = ? AND length(start) >= ?"
    query += " ORDER BY parent NOT NULL, turn DESC"  # a boss, and not the child that it started last
    for run, repo, its_paths in db.execute(query, (checkout, begun)):
        here = root == repo or not os.path.exists(repo)
        if here and (paths is None or json.loads(its_paths) == list(paths)):
            return str(run)
    return None
