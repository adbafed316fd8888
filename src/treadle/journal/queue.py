"""Reading the queue, and where its locks and logs are."""

import json
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any, Literal, NamedTuple

from treadle.journal.home import home
from treadle.journal.queries import utc
from treadle.process import locks

ItemState = Literal["pending", "running", "done", "failed"]
STATES: tuple[ItemState, ...] = ("pending", "running", "done", "failed")
COMMANDS = "commands"


class Item(NamedTuple):
    id: int
    kind: Literal["command", "run", "task"]
    #: The command, the plan, or the worker and its task.
    title: str
    state: ItemState
    reason: str | None
    project: str | None
    worker: str | None
    task: str | None
    run: str | None
    agents: list[str]
    #: The checkouts that it needs to itself.
    places: list[str]
    added_at: str
    started_at: str | None
    ended_at: str | None
    #: A command's output.
    log: str | None
    line: str
    position: int
    request: dict[str, Any]

    def __str__(self) -> str:
        return f"item {self.id} ({self.title})"


def line_of(project: str, worker: str) -> str:
    return f"worker {worker} {project}"


def folder() -> Path:
    return home() / "queue"


def lock(item: int) -> Path:
    """Held from the moment that the item is given to a runner, until its end is in the journal."""
    return folder() / f"item-{item}.lock"


def bell(item: int) -> Path:
    return folder() / f"item-{item}.fifo"


def log(item: int) -> Path:
    return folder() / f"item-{item}.log"


def _item(row: Row) -> Item:
    known = dict(row, log=str(log(row["id"])) if row["kind"] == "command" and row["started_at"] else None)
    known |= {name: json.loads(row[name]) for name in ("agents", "places", "request")}
    known |= {name: row[name] and utc(row[name]) for name in ("added_at", "started_at", "ended_at")}
    return Item._make(known[name] for name in Item._fields)


def items(db: Connection, **where: object) -> list[Item]:
    """Those whose columns have the given values, in the order of the queue."""
    tests = "".join(f" AND {name} = :{name}" for name in where)
    return [_item(row) for row in db.execute(f"SELECT * FROM queue WHERE 1{tests} ORDER BY +position", where)]


def item(db: Connection, **where: object) -> Item | None:
    return next(reversed(items(db, **where)), None)


def head(db: Connection, line: str, compare: Literal["=", ">"] = "=") -> Item | None:
    query = (
        f"SELECT * FROM queue WHERE state = 'pending' AND line {compare} ? ORDER BY line, position LIMIT 1"
    )
    row = db.execute(query, (line,)).fetchone()
    return _item(row) if row else None


def heads(db: Connection) -> Iterator[Item]:
    """The first pending item of each line. This costs the same however long the lines are."""
    line = ""
    while found := head(db, line, ">"):
        yield found
        line = found.line


def abandoned(db: Connection) -> list[Item]:
    """The items that are marked as running, and have no runner."""
    return [one for one in items(db, state="running") if not locks.is_held(lock(one.id))]


def counts(db: Connection) -> dict[ItemState, int]:
    """How many items are in each state."""
    found = dict.fromkeys(STATES, 0) | dict(db.execute("SELECT state, count(*) FROM queue GROUP BY state"))
    for one in abandoned(db):
        found["running"] -= 1
        found["failed" if one.started_at else "pending"] += 1
    return found


def length(db: Connection, line: str) -> int:
    query = "SELECT count(*) FROM queue WHERE state = 'pending' AND line = ?"
    return int(db.execute(query, (line,)).fetchone()[0])
