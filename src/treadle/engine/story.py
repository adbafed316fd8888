"""What the journal is told when a run starts, and when it ends."""

import json
import os
import shlex
import time

from msgspec.structs import replace

from treadle import agents
from treadle.engine.continuation import Continuation
from treadle.engine.decide import Failure
from treadle.engine.endings import AWAITING, PRODUCT_BLOCKED
from treadle.engine.run import Run
from treadle.engine.session import Session
from treadle.git.locate import checkout_id
from treadle.journal import queries
from treadle.journal.decisions import decision_outcome, git_in, open_questions
from treadle.journal.recorder import Recorder
from treadle.plan.model import AFTER_THROUGH, Plan

#: A run's state, the reason, and the command to type next.
Outcome = tuple[str, str | None, str]


def record_start(run: Run, session: Session) -> None:
    plan, past, journal, place = run.plan, session.past, run.journal, run.place
    head, workdir = place.head, place.main.root
    where = {"repo": str(plan.root), "workdir": str(workdir), "branch": head.branch, "state": "running"}
    where |= {
        "address": plan.address,
        "repos": json.dumps({name: str(repo.root) for name, repo in place.repos.items()}),
    }
    with journal.together():
        if not past.continues:
            journal.add_run(checkout=checkout_id(plan.root), paths=plan.paths, start=head.commit, **where)
        journal.run(**where, options=dict(session.start.remembered), budget=session.budget_flags, red=run.red)
        journal.run(reason=None, next=None, closed=False, started_at=time.time(), ended_at=None)
        journal.sources(plan.sources)
        journal.adopt_requests(plan.address)
        for name, asked in open_questions(past.rows).items():
            if name in past.redo and asked.kind == "edits":  # the question goes, but the edits may not
                run.ledger.doubt(name)
        _record_steps(journal, plan, past)
        if session.baseline.green:
            journal.green(session.baseline.green)
        if not past.todo:
            journal.event("run.started", f"run {run.id} has no step left to run; --fresh starts over")
            return
        text = f"run {run.id} {'goes on in' if past.continues else 'has'} the "
        if place.worktree:
            text += f"worktree {workdir} ({head.branch}), made with --worktree. Your checkout stays free"
        else:
            text += f"checkout {workdir} ({head.branch or 'detached'}), which is the run's until it ends. "
            text += "To keep working there meanwhile, use --worktree"
        journal.event("run.started", text)
        journal.tell("run.view", str(plan.detail))
        for spec in dict.fromkeys(replace(step.agent, images=()) for step in past.todo):
            rights = f"sandbox {spec.sandbox}{', with network' if spec.network else ''}"
            journal.event(
                "run.agent",
                f"agent {spec}, {rights if 'sandbox' in agents.agent(spec).TRAITS.can else 'no sandbox'}",
            )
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
        if step.id in past.redo:
            fresh |= {"approval": None, "control": None, "steers": 0}
        elif row and row["control"]:  # its earlier iterations stay
            del fresh["commits"]
        if step.id in past.imported:
            fresh |= {
                "state": "passed",
                "kept": True,
                "answer": "",
                "ended_at": time.time(),
                **past.imported[step.id],
            }
        agent = {"agent": step.agent.name, "model": step.agent.model or (row["model"] if row else None)}
        (journal.step if row else journal.add_step)(step.id, **known, **fresh, **agent)


def outcome(run: Run, failures: dict[str, Failure]) -> Outcome:
    paths = shlex.join(os.path.relpath(run.plan.root / path) for path in run.plan.paths)
    rows, again = queries.step_rows(run.journal.db, run.id), f"treadle resume {run.id}"
    asked = decision_outcome(run.journal.db, run.id)
    if asked and asked[0] == "failed":
        return asked
    if ended := [name for name, failure in failures.items() if failure.code != AWAITING]:
        name = min(ended, key=lambda name: rows[name]["state"] == "blocked")
        failure = failures[name]
        if failure.code == PRODUCT_BLOCKED:
            return "blocked", PRODUCT_BLOCKED, f"treadle run {paths} --fresh"
        if failure.code.startswith("--max"):
            return "failed", failure.text, f"{again} {failure.code} MORE"
        if failure.code == "branch" and failure.halts and (branch := run.place.head.branch):
            git = git_in(str(run.place.main.root), str(run.place.origin.root))
            again = f"{git} switch {shlex.quote(branch)} && {again}"
        return rows[name]["state"], f"{name}: {failure.text}", again
    if asked:
        return asked
    if failures:  # it was approved while the run was still going
        return "waiting", "approved", again
    if any(step.skip == AFTER_THROUGH for step in run.plan.steps):
        return "passed", None, f"treadle run {paths}"
    return "passed", None, f"treadle {'land' if run.place.worktree else 'diff'} {run.id}"


def record_end(run: Run, state: str, reason: str | None, next_command: str) -> None:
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
