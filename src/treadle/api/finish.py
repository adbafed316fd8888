"""What comes after a run: landing it, auditing it, and freeing what it holds."""

import os
import time
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from treadle.api.find import find_run, repository, run_root
from treadle.api.options import StrPath
from treadle.api.plans import furnishing, load
from treadle.api.waiting import wait_for
from treadle.engine import audit as auditing, scratch
from treadle.engine.cleanup import Cleanup, Depth, Freed
from treadle.engine.hold import Hold
from treadle.engine.homecoming import Homecoming, Way
from treadle.formats.amounts import age
from treadle.git import ready
from treadle.git.guard import Guard
from treadle.git.locate import common_dir
from treadle.git.repo import Repo
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.journal.decisions import decision_outcome
from treadle.journal.recorder import Recorder
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused
from treadle.process import locks
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets


class Landed(NamedTuple):
    run: RunStatus
    commits: list[str]


def land(run: StrPath | None = None, *, way: Way = "linear", repo: StrPath | None = None) -> Landed:
    """Bring a `--worktree` run into the current branch. Raises `Unlanded` if it does not fit."""
    with connect() as db:
        found = _ended(db, find_run(db, run, repo))
        if found.workdir == found.repo:
            raise Refused(
                Problem(f"run {found.id} has nothing to land: its commits are on {found.branch or 'HEAD'}")
            )
        asked = decision_outcome(db, found.id)
        if asked or not all(step.state in ("passed", "skipped") for step in found.steps):
            _, reason, next_command = asked or (None, f"it has not passed: {found.reason}", found.next)
            raise Refused(Problem(f"run {found.id} cannot be landed: {reason}", f"next: {next_command}"))
        commits = wait_for(
            _land(Recorder(db, found.id, Secrets(os.environ), None), run_root(db, found.id, repo), way)
        )
        return Landed(queries.run(db, found.id), commits)


async def _land(journal: Recorder, root: Path, way: Way) -> list[str]:
    with Pool() as pool, Hold(pool) as hold:
        await hold.take([root])
        repo = await Repo.open(root, pool)
        guard, warnings = Guard(repo), list[str]()
        async with guard.watch(warnings.append):
            if problems := await ready.problems(repo, await repo.head(), in_use=True):
                raise Refused(*problems)
            commits = await Homecoming(journal, repo, furnishing(root)).land(way)
        for text in warnings:
            journal.event("warning", text, severity="warning")
        return commits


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
        return _free(db, _ended(db, find_run(db, run, repo)).id, "close", force, dry_run)


def remove(
    run: StrPath | None = None, *, force: bool = False, dry_run: bool = False, repo: StrPath | None = None
) -> Freed:
    """Delete a run: its worktrees, branch, refs and logs, and all that the journal has on it."""
    with connect() as db:
        return _free(db, _ended(db, find_run(db, run, repo)).id, "rm", force, dry_run)


def clean(
    *,
    older_than: str | None = None,
    everywhere: bool = False,
    force: bool = False,
    dry_run: bool = False,
    repo: StrPath | None = None,
) -> list[Freed]:
    """Free the worktrees, branches, refs and logs of ended runs. What they passed still counts."""
    try:
        before = time.time() - age(older_than or "0")
    except ValueError as error:
        raise Refused(Problem(*error.args)._replace(file="--older-than")) from None
    here = None if everywhere else repository(repo)
    if not here and not everywhere:
        raise Refused(Problem("this is not a git repository", "go to one, or use --all"))
    with connect() as db:
        ended = [
            run for run in queries.runs(db, closed=True) if not run.live and (not here or _is_of(run, here))
        ]
        old = [run.id for run in ended if datetime.fromisoformat(run.updated_at).timestamp() <= before]
        found = [freed for run in old if (freed := _free(db, run, "clean", force, dry_run)).freed]
    for folder in scratch.abandoned(here):
        found.append(Freed(folder.name, True, [f"the worktree of a killed land or audit, in {folder}"], []))
        if not dry_run:
            scratch.remove(folder)
    return found


def _is_of(run: RunStatus, root: Path) -> bool:
    return Path(run.repo, ".git").exists() and common_dir(Path(run.repo)) == common_dir(root)


def _ended(db: Connection, run: str) -> RunStatus:
    if (found := queries.run(db, run)).live:
        raise Refused(Problem(f"run {run} is running", f"wait for it, or: treadle stop {run}"))
    return found


def _free(db: Connection, run: str, depth: Depth, force: bool, dry_run: bool) -> Freed:
    async def work() -> Freed:
        with Pool() as pool:
            try:
                repo: Repo | None = Repo(run_root(db, run), pool)
            except Refused:
                repo = None
            locks.is_held(home.keepers_lock(run), wait=True)  # a killed run's agents may still be writing
            return await Cleanup(db, run, repo, depth).free(force, dry_run)

    return wait_for(work())
