"""PromptGrinder's housekeeping: settling runs by hand, and finding those that died."""

import os
import time
from pathlib import Path
from typing import Literal

from treadle.api import StrPath
from treadle.api.finish import clean
from treadle.api.live import stop
from treadle.api.look import list_runs, status
from treadle.api.options import parsed
from treadle.engine.after.cleanup import Freed
from treadle.formats.amounts import age
from treadle.formats.names import EXTENSIONS
from treadle.journal import home, queries, statuses
from treadle.journal.database import connect
from treadle.journal.decisions import decision_outcome
from treadle.journal.recorder import Recorder
from treadle.journal.records import RunState, RunStatus, epoch
from treadle.plan.errors import Problem, Refused
from treadle.plan.naming import is_packet
from treadle.process import locks


def mark(run: StrPath, state: Literal["passed", "failed"], *, repo: StrPath | None = None) -> RunStatus:
    """Stop a run if it is live, and record a person's verdict. No step passes by this, and nothing lands."""
    found = status(run, repo=repo)
    with connect() as db:
        if state == "passed" and (asked := decision_outcome(db, found.id)):
            _, why, then = asked
            raise Refused(Problem(f"run {found.id} cannot be marked as passed: {why}", f"next: {then}"))
    found = stop(found.id)
    if found.state == state:
        return found
    if found.state == "passed":
        raise Refused(Problem(f"run {found.id} has passed", f"to hide it: treadle close {found.id}"))
    return _settle(found, state, f"marked so by a person, when it was {found.state}")


def reconcile(*, older_than: str = "24h", mark_failed: bool = False) -> list[RunStatus]:
    """The runs that never ended, and have been quiet for so long. A live one is never marked."""
    before = time.time() - parsed("--older-than", age, older_than)
    unended = (run for run in list_runs() if run.live or run.state == "interrupted")
    stale = [run for run in unended if epoch(run.updated_at) <= before]
    return [
        _settle(run, "failed", "its runner died") if mark_failed and not run.live else status(run.id)
        for run in stale
    ]


def prune(*, dry_run: bool = False) -> list[Freed]:
    """`clean`, for the finished runs of slices and work orders in every repository."""

    def is_finished(run: RunStatus) -> bool:
        plan = Path(run.repo, run.plan)
        of_slices = run.plan.lower().endswith(EXTENSIONS) or (os.path.isdir(plan) and not is_packet(plan))
        return of_slices and run.state in ("passed", "failed", "stopped")

    return clean(everywhere=True, only=is_finished, dry_run=dry_run)


def _settle(run: RunStatus, state: RunState, reason: str) -> RunStatus:
    home.run_folder(run.id).mkdir(mode=0o700, parents=True, exist_ok=True)
    if (lock := locks.acquire(home.live_lock(run.id))) is None:
        raise Refused(Problem(f"run {run.id} has been resumed meanwhile"))
    with open(lock), connect() as db:
        journal = Recorder(db, run.id)
        with journal.together(durable=True):
            for name, row in queries.step_rows(db, run.id).items():
                if row["state"] == "running" or (row["state"] == "waiting" and not row["approval"]):
                    journal.step(name, state="pending", reason="interrupted")
                for attempt in queries.attempt_rows(db, run.id, name):
                    if attempt["state"] == "running":
                        journal.attempt(name, attempt["seq"], state="interrupted")
            then = f"treadle {'close' if state == 'passed' else 'resume'} {run.id}"
            journal.run(state=state, reason=reason, next=then, waiting_until=None, ended_at=time.time())
            journal.event("run.ended", f"{state}: {reason}", severity="warning")
        return statuses.run(db, run.id)
