"""One look at a run's health, for whoever watches it from afar."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from treadle.api.find import find_run
from treadle.api.options import StrPath
from treadle.api.plans import load
from treadle.api.waiting import wait_for
from treadle.git.repo import Repo
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.plan.errors import Refused
from treadle.process.pool import Pool

_PRUNED = {".git", "_build", "deps", "node_modules"}


class Health(NamedTuple):
    time: str
    run: str | None
    state: str | None
    runner: str
    #: The step that is under way, or else the last that was.
    prompt: str | None
    #: The age of the newest file in its logs and repositories.
    quiet_seconds: int | None
    repos: int
    dirty: int
    commits: int


def health(target: StrPath | None = None, *, repo: StrPath | None = None) -> Health:
    """`target` is a run, or a plan that may not have one yet."""
    with connect() as db:
        try:
            run = queries.run(db, find_run(db, target, repo))
            roots = list(queries.repos(queries.run_row(db, run.id)).values())
        except Refused:
            if not os.path.exists(target or "."):
                raise
            run, roots = None, list(load(target or ".").repos.values())
    begun = (
        sorted((s for s in run.steps if s.started_at), key=lambda s: (not s.ended_at, s.started_at))
        if run
        else []
    )
    newest = max(_modified([*roots, *([home.run_folder(run.id)] if run else [])]), default=None)
    dirty, commits = wait_for(_count(roots))
    return Health(
        time=queries.utc(time.time()),
        run=run.id if run else None,
        state=run.state if run else None,
        runner="UP" if run and run.live else "DOWN",
        prompt=begun[-1].id if begun else None,
        quiet_seconds=None if newest is None else max(0, int(time.time() - newest)),
        repos=len(roots),
        dirty=dirty,
        commits=commits,
    )


def _modified(folders: Iterable[Path]) -> Iterable[float]:
    for folder in folders:
        for parent, children, names in os.walk(folder):
            children[:] = [child for child in children if child not in _PRUNED]
            for name in names:
                try:
                    yield os.lstat(os.path.join(parent, name)).st_mtime
                except OSError:
                    continue


async def _count(roots: list[Path]) -> tuple[int, int]:
    dirty = commits = 0
    with Pool() as pool:
        for repo in (Repo(root, pool) for root in roots if (root / ".git").exists()):
            dirty += len(await repo.status())
            commits += int((await repo.run("rev-list", "--count", "HEAD")).out or 0)
    return dirty, commits
