"""What the journal holds of a run's artifacts, and of how far its groups and loops are."""

import json
import re
from sqlite3 import Connection
from typing import Any, NamedTuple

_PULL_REQUEST = re.compile(r"(?:gh|opaque)://pr/([0-9]+)")
#: The mark that names the commit into which `land` squashed a run. No stage has this address.
SQUASHED = "/squashed"


class Binding(NamedTuple):
    uri: str
    #: The step that bound it, by its address in the first pass. Empty for what the run began with.
    by: str = ""


def bindings(db: Connection, run: str, scope: str = "") -> dict[str, Binding | None]:
    """`None` for a key that has been unbound. A parallel child has a `scope` of its own."""
    query = "SELECT key, uri, step FROM artifacts WHERE run = ? AND scope = ? ORDER BY id"
    return {key: Binding(uri, by) if uri else None for key, uri, by in db.execute(query, (run, scope))}


def pull_requests(db: Connection, run: str) -> list[int]:
    """Every one that the run has been given or has opened."""
    uris = db.execute("SELECT uri FROM artifacts WHERE run = ? AND uri NOT NULL ORDER BY id", (run,))
    return list(dict.fromkeys(int(found[1]) for (uri,) in uris if (found := _PULL_REQUEST.fullmatch(uri))))


def mark(db: Connection, run: str, address: str) -> dict[str, Any]:
    row = db.execute("SELECT value FROM marks WHERE run = ? AND address = ?", (run, address)).fetchone()
    return dict(json.loads(row[0])) if row else {}


def own_commits(db: Connection) -> dict[str, tuple[str, str | None]]:
    """The run and the step of each commit that a pipeline made. A squashed run's has no step."""
    query = """SELECT one.value, run, steps.id FROM runs JOIN steps ON run = runs.id,
        json_each(commits) AS one WHERE pipeline NOT NULL
        UNION ALL SELECT json_extract(value, '$.commit'), run, NULL FROM marks WHERE address = ?"""
    return {commit: (run, step) for commit, run, step in db.execute(query, (SQUASHED,))}
