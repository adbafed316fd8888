"""One look at a run's health, for whoever watches it from afar."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.api import StrPath
from treadle.api.find import find_run
from treadle.api.look import status
from treadle.api.plans import load
from treadle.api.waiting import with_pool
from treadle.git.repo import Repo
from treadle.journal import home, queries, statuses, workspaces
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

    def __str__(self) -> str:
        quiet = "?" if self.quiet_seconds is None else f"{self.quiet_seconds // 60}min"
        line = f"WATCH {self.time[11:16]}Z runner={self.runner} prompt={self.prompt or 'none'} quiet={quiet}"
        return f"{line} repos={self.repos} dirty={self.dirty} commits={self.commits}"


def health(target: StrPath | None = None, *, repo: StrPath | None = None) -> Health:
    """`target` is a run, or a plan that may not have one yet."""
    with connect() as db:
        try:
            run = statuses.run(db, find_run(db, target, repo))
            roots = list(queries.repos(queries.run_row(db, run.id)).values())
        except Refused:
            if not os.path.exists(target or "."):
                raise
            run, roots = None, list(load(target or ".").repos.values())
    begun = [step for step in (run.steps if run else ()) if step.started_at]
    begun.sort(key=lambda step: (not step.ended_at, step.started_at))
    newest = max(_modified([*roots, *([home.run_folder(run.id)] if run else [])]), default=None)
    dirty, commits = with_pool(lambda pool: _count(pool, roots))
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
                with suppress(OSError):
                    yield os.lstat(os.path.join(parent, name)).st_mtime


async def _count(pool: Pool, roots: list[Path]) -> tuple[int, int]:
    dirty = commits = 0
    for repo in (Repo(root, pool) for root in roots if (root / ".git").exists()):
        dirty += len(await repo.status())
        commits += int((await repo.run("rev-list", "--count", "HEAD")).out or 0)
    return dirty, commits


def keep_sample(run: str | None, sample: dict[str, object]) -> None:
    """If the run is a workspace's, add what `watch` saw to the record of it."""
    if run and (space := workspaces.holding(Path(status(run).repo))):
        (folder := Path(space.runtime_root, "acceptance")).mkdir(parents=True, exist_ok=True)
        with open(folder / f"{run}.jsonl", "a") as file:
            file.write(json.dumps(sample) + "\n")
