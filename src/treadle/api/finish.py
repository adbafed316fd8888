"""Freeing what ended runs hold."""

import time
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection

from treadle.api import StrPath
from treadle.api.find import ended_run, repository, run_root
from treadle.api.options import parsed
from treadle.api.waiting import wait_for, with_pool
from treadle.engine.after import scratch
from treadle.engine.after.cleanup import Cleanup, Depth, Freed
from treadle.formats.amounts import age
from treadle.git import parcels
from treadle.git.locate import common_dir
from treadle.git.repo import Repo
from treadle.journal import flows, home, statuses
from treadle.journal.database import connect
from treadle.journal.records import RunStatus, epoch
from treadle.plan.errors import Problem, Refused
from treadle.process import locks
from treadle.process.pool import Pool


def close(
    run: StrPath | None = None, *, force: bool = False, dry_run: bool = False, repo: StrPath | None = None
) -> Freed:
    """Free a run's worktrees, and hide it from the list. Its branch, refs and logs stay."""
    with connect() as db:
        return _free(db, [ended_run(db, run, repo).id], "close", force, dry_run)[0]


def remove(
    run: StrPath | None = None, *, force: bool = False, dry_run: bool = False, repo: StrPath | None = None
) -> Freed:
    """Delete a run: its worktrees, branch, refs and logs, and all that the journal has on it."""
    with connect() as db:
        return _free(db, [ended_run(db, run, repo).id], "rm", force, dry_run)[0]


def clean(
    *,
    older_than: str | None = None,
    everywhere: bool = False,
    only: Callable[[RunStatus], bool] | None = None,
    forget: bool = False,
    force: bool = False,
    dry_run: bool = False,
    repo: StrPath | None = None,
) -> list[Freed]:
    """Free the worktrees, branches, refs and logs of ended runs. What they passed still counts.

    `only` picks among them, and `forget` deletes them as `remove` does.
    """
    before = time.time() - parsed("--older-than", age, older_than or "0")
    here = None if everywhere else repository(repo)
    if not here and not everywhere:
        raise Refused(Problem("this is not a git repository", "go to one, or use --all"))
    with connect() as db:
        over = (run for run in statuses.runs(db, closed=True) if not run.live and run.state != "queued")
        ours = (run for run in over if not here or _is_of(run, here))
        old = [run.id for run in filter(only, ours) if epoch(run.updated_at) <= before]
        depth: Depth = "rm" if forget else "clean"
        found = [one for one in _free(db, old, depth, force, dry_run) if one.freed]
    for folder in scratch.abandoned(here):
        found.append(Freed(folder.name, True, [f"the worktree of a killed land or audit, in {folder}"], []))
        if not dry_run:
            wait_for(scratch.remove(folder))
    return found


def _is_of(run: RunStatus, root: Path) -> bool:
    return Path(run.repo, ".git").exists() and common_dir(Path(run.repo)) == common_dir(root)


def _free(db: Connection, runs: list[str], depth: Depth, force: bool, dry_run: bool) -> list[Freed]:
    async def free(run: str, pool: Pool) -> Freed:
        try:
            repo: Repo | None = Repo(run_root(db, run), pool)
        except Refused:
            repo = None
        locks.is_held(home.keepers_lock(run), wait=True)  # a killed run's agents may still be writing
        cleanup = Cleanup(db, run, repo, depth)
        if flows.mark(db, run, parcels.REMOTES):
            from treadle.cluster import leftovers

            return await leftovers.free(cleanup, force, dry_run)
        return await cleanup.free(force, dry_run)

    async def work(pool: Pool) -> list[Freed]:
        return [await free(run, pool) for run in runs]

    return with_pool(work)
