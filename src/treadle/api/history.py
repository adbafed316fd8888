"""What `watch` and `report` read."""

import os

from treadle.api import StrPath
from treadle.api.find import find_run
from treadle.journal import history as stored
from treadle.journal.database import connect
from treadle.journal.history import History
from treadle.journal.records import StepStatus


def history(run: StrPath | None = None, *, repo: StrPath | None = None) -> History:
    """A run's status, with each step's dependencies, attempts, checks and events."""
    with connect() as db:
        return stored.history(db, find_run(db, run, repo))


def log_end(step: StepStatus, size: int) -> str:
    """The last `size` bytes of a step's log. It may have none yet, or none any more."""
    try:
        with open(step.log or os.devnull, "rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            text = file.read(size).decode(errors="replace")
    except FileNotFoundError:
        return ""
    return f"[… earlier output cut]\n{text.partition(chr(10))[2] or text}" if start else text
