"""Looking at runs, and stopping one. Nothing here starts a process, so it answers at once."""

import codecs
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from sqlite3 import Connection

from treadle.api.find import find_run, find_run_and_step
from treadle.api.options import StrPath
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.journal.records import Event, RunStatus
from treadle.process import locks

POLL_SECONDS = 0.1
#: The threads in which a run is going on, once for each run.
HOSTS: list[int] = []


def hosts_a_run() -> bool:
    """If so, to wait for a runner's answer might be to keep it from answering."""
    return threading.get_ident() in HOSTS


def status(run: StrPath | None = None, *, repo: StrPath | None = None) -> RunStatus:
    """`run` is an id, a unique prefix of one, or a plan's path. Left out, it is the latest run here."""
    with connect() as db:
        return queries.run(db, find_run(db, run, repo))


def list_runs(*, plan: StrPath | None = None, closed: bool = False) -> list[RunStatus]:
    """Every run, or every run of one plan, newest first and without its steps."""
    with connect() as db:
        found = queries.runs(db, closed)
    wanted = plan and os.path.realpath(plan)
    return [run for run in found if not wanted or os.path.join(run.repo, run.plan) == wanted]


def stop(run: StrPath | None = None, *, repo: StrPath | None = None) -> RunStatus:
    """Stop a run, and return once it has ended. It can be resumed."""
    with connect() as db:
        found = find_run(db, run, repo)
        if queries.run(db, found).state == "queued":
            from treadle.api.queue import withdraw

            withdraw(found)
        home.ring(found, b"!")
        locks.is_held(home.live_lock(found), wait=not hosts_a_run())
        locks.is_held(home.keepers_lock(found), wait=not hosts_a_run())  # if its runner was killed
        return queries.run(db, found)


def wait(run: str) -> RunStatus:
    """Return once a run has ended."""
    locks.is_held(home.live_lock(run), wait=True)
    return status(run)


def events(
    run: StrPath | None = None, *, repo: StrPath | None = None, everywhere: bool = False, follow: bool = False
) -> Iterator[list[Event]]:
    """The events so far, and with `follow` each later batch until the run ends.

    With `everywhere` they are those of all runs, and following has no end.
    """
    with connect(create=everywhere and follow) as db:
        found = None if everywhere else find_run(db, run, repo)
        last = 0
        for _ in _polls(found, follow):
            batch = queries.events(db, found, last)
            last = batch[-1].id if batch else last
            yield batch


def logs(
    run: StrPath | None = None, step: str | None = None, *, repo: StrPath | None = None, follow: bool = False
) -> Iterator[tuple[str, str]]:
    """Pieces of the steps' logs, as (step, text). With `follow`, they go on until the run ends."""
    with connect() as db:
        found, step = find_run_and_step(db, run, step, repo)
        read: dict[str, tuple[int, codecs.IncrementalDecoder]] = {}
        for _ in _polls(found, follow):
            for name, path in _log_paths(db, found, step):
                offset, decoder = read.get(name) or (0, codecs.getincrementaldecoder("utf-8")("replace"))
                with suppress(FileNotFoundError), open(path, "rb") as file:
                    file.seek(offset)
                    while chunk := file.read(1 << 20):
                        yield name, decoder.decode(chunk)
                    read[name] = (file.tell(), decoder)


def _log_paths(db: Connection, run: str, step: str | None) -> list[tuple[str, str]]:
    return [
        (name, row["log"])
        for name, row in queries.step_rows(db, run).items()
        if row["log"] and step in (None, name)
    ]


def _polls(run: str | None, follow: bool) -> Iterator[None]:
    """Once, or again and again, the last time after the run has ended."""
    while follow and (run is None or locks.is_held(home.live_lock(run))):
        yield
        time.sleep(POLL_SECONDS)
    yield
