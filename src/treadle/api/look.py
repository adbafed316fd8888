"""Looking at runs. Nothing here starts a process, so it answers at once."""

import codecs
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from sqlite3 import Connection
from typing import TypeVar

from treadle.api import StrPath
from treadle.api.find import find_run, find_run_and_step, named_workspace
from treadle.journal import home, queries, statuses
from treadle.journal.database import connect
from treadle.journal.records import Event, Headline, RunStatus
from treadle.process import locks

POLL_SECONDS = 0.1
Listed = TypeVar("Listed", RunStatus, Headline)


def status(run: StrPath | None = None, *, repo: StrPath | None = None) -> RunStatus:
    """`run` is an id, a unique prefix of one, or a plan's path. Left out, it is the latest run here."""
    with connect() as db:
        return statuses.run(db, find_run(db, run, repo))


def list_runs(*, plan: StrPath | None = None, closed: bool = False) -> list[RunStatus]:
    """Every run, or every run of one plan or workspace, newest first and without its steps."""
    with connect() as db:
        return _of_plan(db, statuses.runs(db, closed), plan)


def headlines(*, plan: StrPath | None = None, closed: bool = False) -> list[Headline]:
    """The same runs, with only what a line in a list shows."""
    with connect() as db:
        return _of_plan(db, statuses.headlines(db, closed), plan)


def _of_plan(db: Connection, runs: list[Listed], plan: StrPath | None) -> list[Listed]:
    if not plan:
        return runs
    path, space = os.path.realpath(plan), named_workspace(db, os.fspath(plan))
    return [
        run
        for run in runs
        if os.path.join(run.repo, run.plan) == path or (space and run.repo.startswith(f"{space.root}/repos/"))
    ]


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
            batch = statuses.events(db, found, last)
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
