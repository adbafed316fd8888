"""How a run has ended, and what to type next."""

import os
import shlex
import sqlite3
import time

from treadle.engine.room import with_lack_of_room
from treadle.engine.run import Run
from treadle.engine.step.decide import AWAITING, PRODUCT_BLOCKED, Failure
from treadle.journal import home, queries
from treadle.journal.decisions import decision_outcome, git_in
from treadle.plan.errors import Unrecorded
from treadle.plan.model import AFTER_THROUGH

#: A run's state, the reason, and the command to type next.
Outcome = tuple[str, str | None, str]


def outcome(run: Run, failures: dict[str, Failure]) -> Outcome:
    paths = shlex.join(os.path.relpath(run.plan.root / path) for path in run.plan.paths)
    rows, again = queries.step_rows(run.journal.db, run.id), f"treadle resume {run.id}"
    asked = decision_outcome(run.journal.db, run.id)
    if asked and asked[0] == "failed":
        return asked
    if ended := [name for name, failure in failures.items() if failure.code != AWAITING]:
        # A loop has no row.
        states = {name: rows[name]["state"] for name in ended if name in rows}
        states |= {
            n: "blocked" if failures[n].code == "blocked" else "failed" for n in ended if n not in rows
        }
        name = min(ended, key=lambda name: states[name] == "blocked")
        failure = failures[name]
        if failure.code == PRODUCT_BLOCKED:
            return "blocked", PRODUCT_BLOCKED, f"treadle run {paths} --fresh"
        if failure.code.startswith("--max"):
            return "failed", failure.text, f"{again} {failure.code} MORE"
        if failure.code == "branch" and failure.halts and (branch := run.place.head.branch):
            git = git_in(str(run.place.main.root), str(run.place.origin.root))
            again = f"{git} switch {shlex.quote(branch)} && {again}"
        return states[name], f"{name}: {failure.text}", again
    if asked:
        return asked
    if failures:  # it was approved while the run was still going
        return "waiting", "approved", again
    if any(step.skip == AFTER_THROUGH for step in run.plan.steps):
        return "passed", None, f"treadle run {paths}"
    return "passed", None, f"treadle {'land' if run.place.worktree else 'diff'} {run.id}"


def record_end(run: Run, state: str, reason: str | None, next_command: str) -> None:
    if state == "failed" and reason:
        reason = with_lack_of_room(reason, run.plan)
    with run.journal.together(durable=True):
        run.journal.run(
            state=state, reason=reason, next=next_command, waiting_until=None, ended_at=time.time()
        )
        run.journal.run(elapsed=run.meter.elapsed)
        run.journal.event(
            "run.ended",
            f"{state}: {reason}" if reason else state,
            severity="error" if state == "failed" else "info",
        )


def record_cut(run: Run, state: str, reason: str | None) -> None:
    """What has cut the run short, such as a full disk, may keep the journal from saying so."""
    again = f"treadle resume {run.id}"
    try:
        for name, row in queries.step_rows(run.journal.db, run.id).items():
            if state == "failed" and row["state"] in ("running", "waiting"):
                run.journal.step(name, state="failed", reason=reason)
        record_end(run, state, reason, again)
    except sqlite3.OperationalError as error:
        also = "" if reason in (None, str(error)) else f" ({reason})"
        cause = with_lack_of_room(str(error), run.plan)
        raise Unrecorded(
            f"run {run.id} has {state}{also}, and the journal in {home.home()} cannot be written: {cause}\n"
            f"  nothing that had passed is lost. When that is put right: {again}"
        ) from error
