"""What the journal is told when a run starts, and when it ends."""

import json
import os
import shlex
import time

from msgspec.structs import replace

from treadle import agents
from treadle.engine.continuation import Continuation
from treadle.engine.decide import Failure
from treadle.engine.run import Run
from treadle.engine.session import Session
from treadle.engine.step import PRODUCT_BLOCKED
from treadle.git.locate import checkout_id
from treadle.journal import queries
from treadle.journal.recorder import Recorder
from treadle.plan.model import Plan


def record_start(run: Run, session: Session) -> None:
    plan, past, journal = run.plan, session.past, run.journal
    head = next(iter(session.heads.values()))
    assert head
    run.edited_sources = past.edited_sources
    for row in sorted(
        (row for row in past.rows.values() if row["state"] == "passed"), key=lambda row: row["ended_at"]
    ):
        run.conversations[row["agent"]], run.last_answer = row["conversation"], row["answer"]
    place = {"repo": str(plan.root), "workdir": str(plan.root), "branch": head.branch, "state": "running"}
    with journal.together():
        if not past.continues:
            journal.add_run(checkout=checkout_id(plan.root), paths=plan.paths, start=head.commit, **place)
        options = json.dumps(dict(session.start.remembered))
        journal.run(**place, options=options, reason=None, next=None, started_at=time.time(), ended_at=None)
        journal.sources(plan.sources)
        _record_steps(journal, plan, past)
        if not past.todo:
            journal.event("run.started", f"run {run.id} has nothing left to do; --fresh starts over")
            return
        verb = "goes on in" if past.continues else "has"
        journal.event(
            "run.started",
            f"run {run.id} {verb} the checkout {plan.root} ({head.branch or 'detached'}), "
            "which is the run's until it ends. To keep working there meanwhile, use --worktree",
        )
        for spec in dict.fromkeys(replace(step.agent, images=()) for step in past.todo):
            confined = agents.agent(spec.name).SANDBOXED
            rights = (
                f"sandbox {spec.sandbox}{', with network' if spec.network else ''}"
                if confined
                else "no sandbox"
            )
            journal.event("run.agent", f"agent {spec}, {rights}")
        for warning in dict.fromkeys(session.warnings):
            run.warn(None, str(warning))


def _record_steps(journal: Recorder, plan: Plan, past: Continuation) -> None:
    todo = {step.id for step in past.todo}
    for name in past.rows.keys() - {step.id for step in plan.steps}:
        if past.rows[name]["state"] != "passed":
            journal.drop_step(name)
    for position, step in enumerate(plan.steps):
        row = past.rows.get(step.id)
        known = {
            "position": position,
            "title": step.title,
            "fingerprint": step.fingerprint,
            "labels": step.labels,
        }
        if row and row["state"] == "passed" and step.id not in todo:
            commits = past.rebased.get(step.id, queries.commits(row))
            journal.step(step.id, **known, commits=commits, kept=row["kept"] or step.id in past.kept)
            continue
        fresh: dict[str, object] = {
            "state": "skipped" if step.skip else "pending",
            "reason": step.skip,
            "proof": None,
            "commits": [],
        }
        agent = {"agent": step.agent.name, "model": step.agent.model or (row["model"] if row else None)}
        (journal.step if row else journal.add_step)(step.id, **known, **fresh, **agent)


def outcome(run: Run, failures: dict[str, Failure]) -> tuple[str, str | None, str]:
    """The run's state, the reason, and the command to type next."""
    paths = shlex.join(os.path.relpath(run.plan.root / path) for path in run.plan.paths)
    if not failures:
        later = any(step.skip == "after --through" for step in run.plan.steps)
        return "passed", None, f"treadle run {paths}" if later else f"treadle diff {run.id}"
    rows = queries.step_rows(run.journal.db, run.id)
    name = min(failures, key=lambda name: rows[name]["state"] != "failed")
    failure, again = failures[name], f"treadle resume {run.id}"
    if failure.code == PRODUCT_BLOCKED:
        return "blocked", PRODUCT_BLOCKED, f"treadle run {paths} --fresh"
    if failure.code == "branch" and (branch := queries.run_row(run.journal.db, run.id)["branch"]):
        again = f"git switch {shlex.quote(branch)} && {again}"
    return rows[name]["state"], f"{name}: {failure.text}", again


def record_end(run: Run, state: str, reason: str | None, next_command: str) -> None:
    with run.journal.together(durable=True):
        run.journal.run(
            state=state, reason=reason, next=next_command, waiting_until=None, ended_at=time.time()
        )
        run.journal.event(
            "run.ended",
            f"{state}: {reason}" if reason else state,
            severity="error" if state == "failed" else "info",
        )
