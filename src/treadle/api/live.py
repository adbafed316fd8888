"""Stopping a run, or waiting for its end."""

import threading

from treadle.api import StrPath
from treadle.api.find import find_run
from treadle.api.look import status
from treadle.journal import home, statuses
from treadle.journal.database import connect
from treadle.journal.records import RunStatus
from treadle.process import locks

#: The threads in which a run is going on, once for each run.
HOSTS: list[int] = []


def stop(run: StrPath | None = None, *, repo: StrPath | None = None) -> RunStatus:
    """Stop a run, and return once it has ended. It can be resumed."""
    with connect() as db:
        found = find_run(db, run, repo)
        if statuses.summary(db, found).state == "queued":
            from treadle.api.queue import withdraw

            withdraw(found)
        home.ring(found, b"!")
        locks.is_held(home.live_lock(found), wait=not hosts_a_run())
        locks.is_held(home.keepers_lock(found), wait=not hosts_a_run())  # if its runner was killed
        return statuses.run(db, found)


def wait(run: str) -> RunStatus:
    """Return once a run has ended."""
    locks.is_held(home.live_lock(run), wait=True)
    return status(run)


def hosts_a_run() -> bool:
    """If so, to wait for a runner's answer might be to keep it from answering."""
    return threading.get_ident() in HOSTS
