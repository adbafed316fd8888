"""What comes after a run: auditing it, and freeing what it holds."""

import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection

from treadle.api.find import find_run, repository, run_root
from treadle.api.options import StrPath
from treadle.api.plans import furnishing, load
from treadle.api.waiting import wait_for
from treadle.engine import audit as auditing, scratch
from treadle.engine.cleanup import Cleanup, Depth, Freed
from treadle.formats.amounts import age
from treadle.git import parcels
from treadle.git.locate import common_dir
from treadle.git.repo import Repo
from treadle.journal import flows, home, queries
from treadle.journal.database import connect
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused
from treadle.process import locks
from treadle.process.pool import Pool


def audit(
    span: str | None = None,
    *,
    recheck: bool = False,
    plan: StrPath | None = None,
    allow_red: bool = False,
    repo: StrPath | None = None,
) -> list[auditing.Audited]:
    """Each commit in a range, oldest first. With `recheck`, its step's checks run again on it."""
    if not (root := repository(repo)):
        raise Refused(Problem("this is not a git repository", "go to one, or name one with --repo"))
    loaded = load(plan, repo=root) if plan else None

    async def work(db: Connection) -> list[auditing.Audited]:
        with Pool() as pool:
            return await auditing.audit(
                db,
                await Repo.open(root, pool),
                span,
                loaded,
                furnishing(root) if recheck else None,
                allow_red,
            )

    with connect() as db:
        return wait_for(work(db))


def close(
    run: StrPath | None = None, *, force: bool = False, dry_run: bool = False, repo: StrPath | None = None
) -> Freed:
    """Free a run's worktrees, and hide it from the list. Its branch, refs and logs stay."""
    with connect() as db:
        return _free(db, ended(db, find_run(db, run, repo)).id, "close", force, dry_run)


def remove(
    run: StrPath | None = None, *, force: bool = False, dry_run: bool = False, repo: StrPath | None = None
) -> Freed:
    """Delete a run: its worktrees, branch, refs and logs, and all that the journal has on it."""
    with connect() as db:
        return _free(db, ended(db, find_run(db, run, repo)).id, "rm", force, dry_run)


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
    try:
        before = time.time() - age(older_than or "0")
    except ValueError as error:
        raise Refused(Problem(*error.args)._replace(file="--older-than")) from None
    here = None if everywhere else repository(repo)
    if not here and not everywhere:
        raise Refused(Problem("this is not a git repository", "go to one, or use --all"))
    with connect() as db:
        over = [
            run for run in queries.runs(db, closed=True) if not run.live and (not here or _is_of(run, here))
        ]
        over = [run for run in over if run.state != "queued"]
        old = [r.id for r in filter(only, over) if datetime.fromisoformat(r.updated_at).timestamp() <= before]
        depth: Depth = "rm" if forget else "clean"
        found = [freed for run in old if (freed := _free(db, run, depth, force, dry_run)).freed]
    for folder in scratch.abandoned(here):
        found.append(Freed(folder.name, True, [f"the worktree of a killed land or audit, in {folder}"], []))
        if not dry_run:
            scratch.remove(folder)
    return found


def _is_of(run: RunStatus, root: Path) -> bool:
    return Path(run.repo, ".git").exists() and common_dir(Path(run.repo)) == common_dir(root)


def ended(db: Connection, run: str) -> RunStatus:
    if (found := queries.run(db, run)).live or found.state == "queued":
        raise Refused(
            Problem(
                f"run {run} is {'running' if found.live else 'queued'}",
                f"wait for it, or: treadle stop {run}",
            )
        )
    return found


def _free(db: Connection, run: str, depth: Depth, force: bool, dry_run: bool) -> Freed:
    async def work() -> Freed:
        with Pool() as pool:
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

    return wait_for(work())
