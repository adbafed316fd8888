"""Reading named workers' tasks."""

import json
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

from treadle.journal.queries import utc, utc_in_sql

#: Where a task is. Both its status and its worker's state follow from this.
Phase = Literal[
    "pending", "assigned", "starting", "executing", "paused", "blocked", "failed", "canceled",
    "awaiting_review", "accepted",
]  # fmt: skip


class TaskStatus(NamedTuple):
    id: str
    project: str
    worker: str
    phase: Phase
    reason: str | None
    #: Whether its worker is busy with it.
    current: bool
    #: The file that it was read from, relative to the project.
    source: str
    #: The agent that was asked for in place of its worker's.
    runtime: str | None
    run: str | None
    branch: str | None
    #: The commit at which its branch was made.
    base: str | None
    worktree: str | None
    #: The branch or commit to which its worktree goes back.
    origin: str | None
    #: Whether it has that worktree still.
    holds: bool
    created_at: str
    updated_at: str

    @property
    def status(self) -> str:
        return "assigned" if self.phase in ("starting", "executing", "blocked") else self.phase


class Entry(NamedTuple):
    """Something that happened to a task."""

    time: str
    #: The phase that it entered, or `snapshot`, `evidence`, `statement` or `decision`.
    kind: str
    value: dict[str, Any]


_COLUMNS = ", ".join(utc_in_sql(name) if name.endswith("_at") else name for name in TaskStatus._fields)


def _select(db: Connection, where: str, *values: object) -> list[TaskStatus]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM tasks WHERE {where} ORDER BY +rowid", values)
    return [
        one._replace(current=bool(one.current), holds=bool(one.holds)) for one in map(TaskStatus._make, rows)
    ]


def of_project(db: Connection, project: str) -> list[TaskStatus]:
    return _select(db, "project = ?", project)


def other_homes(db: Connection, project: str, checkout: str | None) -> list[str]:
    """The paths under which a checkout has tasks, if it has none under this one."""
    if db.execute("SELECT 1 FROM tasks WHERE project = ?", (project,)).fetchone():
        return []
    return [
        row[0] for row in db.execute("SELECT DISTINCT project FROM tasks WHERE checkout = ?", (checkout,))
    ]


def task(db: Connection, project: str | None, name: str | None) -> TaskStatus | None:
    return next(iter(_select(db, "project = ? AND id = ?", project, name)), None)


def current(db: Connection, project: str | None, worker: str | None) -> TaskStatus | None:
    return next(iter(_select(db, "project = ? AND worker = ? AND current", project, worker)), None)


def holder(db: Connection, worktree: str) -> TaskStatus | None:
    return next(iter(_select(db, "worktree = ? AND holds", worktree)), None)


def on_branch(db: Connection, project: str, branch: str | None) -> TaskStatus | None:
    return next(iter(_select(db, "+project = ? AND branch = ?", project, branch)), None)


def history(db: Connection, of: TaskStatus, *kinds: str) -> list[Entry]:
    query = "SELECT time, kind, value FROM task_history WHERE project = ? AND task = ? ORDER BY id"
    rows = db.execute(query, (of.project, of.id))
    return [
        Entry(utc(time), kind, json.loads(value)) for time, kind, value in rows if not kinds or kind in kinds
    ]
