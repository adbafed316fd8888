"""What the journal is told when a run starts."""

import json
import time

from msgspec.structs import replace

from treadle import agents
from treadle.agents.fit import rights
from treadle.engine.flow import outset
from treadle.engine.flow.environment import trust_key
from treadle.engine.run import Run
from treadle.engine.start.continuation import Continuation
from treadle.engine.start.session import Session
from treadle.git.locate import checkout_id
from treadle.journal import queries
from treadle.journal.decisions import open_questions
from treadle.journal.recorder import Recorder
from treadle.plan.model import Plan, with_each_agent
from treadle.plan.naming import WORKERS_TASK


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
        journal.leave_queue()
        journal.run(client=next((str(step.agent) for step in plan.steps if not step.is_command), None))
        journal.sources(plan.sources)
        journal.adopt_requests(plan.address)
        for name, asked in open_questions(past.rows).items():
            if name in past.redo and asked.kind == "edits":  # the question goes, but the edits may not
                run.ledger.doubt(name)
        if flow := plan.flow:
            outset.record_stages(journal, plan, past)
            outset.set_out(run, flow, session.base)
            if session.start.trust_env and (key := trust_key(flow)):
                journal.green(key)
        else:
            _record_steps(journal, plan, past)
        if session.baseline.green:
            journal.green(session.baseline.green)
        _announce(run, session)


def _announce(run: Run, session: Session) -> None:
    plan, past, journal, place = run.plan, session.past, run.journal, run.place
    if not past.todo:
        more = "--graft PIPELINE adds stages" if plan.flow else "--fresh starts over"
        journal.event("run.started", f"run {run.id} has no step left to run; {more}")
        return
    where = f"{place.main.root} ({place.head.branch or 'detached'})"
    text = f"run {run.id} {'goes on in' if past.continues else 'has'} the "
    if plan.paths[0].startswith(WORKERS_TASK):
        text += f"worktree {where}, which is the task's until it passes or is canceled"
    elif place.worktree:
        text += f"worktree {where}{', made with --worktree' * (not plan.flow)}. Your checkout stays free"
    else:
        text += f"checkout {where}, which is the run's until it ends. "
        text += "To keep working there meanwhile, use --worktree"
    journal.event("run.started", text)
    journal.tell("run.view", str(plan.detail))
    casts = with_each_agent([step for step in past.todo if not step.is_command])
    for spec in dict.fromkeys(replace(step.agent, images=()) for step in casts):
        journal.event("run.agent", f"agent {spec}, {rights(spec, agents.agent(spec).TRAITS)}")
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
