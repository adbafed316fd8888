"""What the journal is told when a run starts, and when it ends."""

import json
import os
import shlex
import time

from msgspec.structs import replace

from treadle import agents
from treadle.agents.fit import rights
from treadle.engine import outset
from treadle.engine.continuation import Continuation
from treadle.engine.decide import Failure
from treadle.engine.endings import AWAITING, PRODUCT_BLOCKED
from treadle.engine.environment import trust_key
from treadle.engine.run import Run
from treadle.engine.session import Session
from treadle.git.locate import checkout_id
from treadle.journal import flows, queries
from treadle.journal.decisions import decision_outcome, git_in, open_questions
from treadle.journal.recorder import Recorder
from treadle.plan.model import AFTER_THROUGH, Plan, with_each_agent
from treadle.plan.naming import WORKERS_TASK
from treadle.plan.shape import groups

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
            journal.run(description=session.start.description, parent=session.start.parent)
        journal.run(**where, options=dict(session.start.remembered), budget=session.budget_flags, red=run.red)
        journal.run(reason=None, next=None, closed=False, started_at=time.time(), ended_at=None)
        journal.make_latest()
        journal.run(client=next((str(step.agent) for step in plan.steps if not step.is_command), None))
        journal.sources(plan.sources)
        journal.adopt_requests(plan.address)
        for name, asked in open_questions(past.rows).items():
            if name in past.redo and asked.kind == "edits":  # the question goes, but the edits may not
                run.ledger.doubt(name)
        (_record_stages if plan.flow else _record_steps)(journal, plan, past)
        if plan.flow:
            outset.set_out(run, plan.flow, session.base)
        if session.start.trust_env and plan.flow and (key := trust_key(plan.flow)):
            journal.green(key)
        if session.baseline.green:
            journal.green(session.baseline.green)
        if not past.todo:
            more = "--graft PIPELINE adds stages" if plan.flow else "--fresh starts over"
            journal.event("run.started", f"run {run.id} has no step left to run; {more}")
            return
        text = f"run {run.id} {'goes on in' if past.continues else 'has'} the "
        if plan.paths[0].startswith(WORKERS_TASK):
            text += f"worktree {workdir} ({head.branch}), which is the task's until it passes or is canceled"
        elif place.worktree:
            text += f"worktree {workdir} ({head.branch or 'detached'})"
            text += f"{', made with --worktree' * (not plan.flow)}. Your checkout stays free"
        else:
            text += f"checkout {workdir} ({head.branch or 'detached'}), which is the run's until it ends. "
            text += "To keep working there meanwhile, use --worktree"
        journal.event("run.started", text)
        journal.tell("run.view", str(plan.detail))
        casts = with_each_agent([step for step in past.todo if not step.is_command])
        for spec in dict.fromkeys(replace(step.agent, images=()) for step in casts):
            journal.event("run.agent", f"agent {spec}, {rights(spec, agents.agent(spec).TRAITS)}")
        for warning in dict.fromkeys(session.warnings):
            run.warn(None, str(warning))


def _record_stages(journal: Recorder, plan: Plan, past: Continuation) -> None:
    """Those of the first pass. The others are added as they are reached."""
    assert plan.flow
    journal.run(pipeline=plan.flow.name, bail_class=None, bail_detail=None, external_outcome=None)
    root = plan.flow.root.slot
    journal.mark(root, groups=list(groups(plan.flow.root)))
    _reopen(journal, root, past.redo)
    for name, row in past.rows.items():
        if name in past.redo:
            journal.step(name, state="pending", reason=None, proof=None, approval=None, progress=None)
        elif row["state"] not in ("passed", "skipped") and not name.startswith(root):
            journal.step(name, state="skipped", reason="a graft has taken over", progress=None)
    for position, step in enumerate(plan.steps, len(past.rows)):
        if step.id not in past.rows:
            known = {"title": step.title, "fingerprint": step.fingerprint, "position": position}
            state = {"state": "skipped", "reason": step.skip} if step.skip else {}
            journal.add_step(step.id, **known, **state, agent=step.agent.name)
        if step.id not in past.rows or past.rows[step.id]["state"] != "passed":
            journal.step(step.id, agent=step.agent.name, model=step.agent.model)


def _reopen(journal: Recorder, root: str, redone: set[str]) -> None:
    """Have the walk come to these stages again, though the loops and groups around them have moved on."""
    for address in redone:
        journal.mark(root, done=False)
        journal.mark(address, skipped=False, left=False)
        while "/" in address:
            address, _, slot = address.rpartition("/")
            again = [*flows.mark(journal.db, journal.id, address).get("again", ()), slot]
            journal.mark(address, again=again, skipped=False, left=False, merged=False)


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
            "needs": step.needs,
        }
        if row and row["state"] == "passed" and step.id not in todo:
            commits = past.rebased.get(step.id, queries.commits(row))
            journal.step(step.id, **known, commits=commits, kept=row["kept"] or step.id in past.kept)
            continue
        fresh: dict[str, object] = {
            "state": "skipped" if step.skip and step.id not in todo else "pending",
            "reason": step.skip,
            "proof": None,
            "commits": [],
        }
        if step.id in past.redo:
            fresh |= {"approval": None, "control": None, "steers": 0, "checks": []}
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
