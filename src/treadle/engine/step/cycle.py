"""One step, from its first attempt to its end."""

import asyncio
import json

from treadle.checks.site import Result
from treadle.engine.step import approval, control, endings, land, merge, resume, waits
from treadle.engine.step.attempt import attempt, close_attempt
from treadle.engine.step.call import outlasting
from treadle.engine.step.decide import Decision, Failure, Past
from treadle.engine.step.judge import judge
from treadle.engine.step.prepare import prepare
from treadle.engine.step.prompt import repair_advice, retry_advice
from treadle.engine.step.proof import landing_of
from treadle.engine.step.review import reviewed
from treadle.engine.step.snapshot import snapshot
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.git.hooks import Refusal
from treadle.journal import queries

_DIFF_LINES = 400


async def run_step(work: Work, resumed: bool) -> Failure | None:
    """Why the step did not pass, if it did not."""
    try:
        return await _run(work, resumed)
    except asyncio.CancelledError:
        await resume.pause(work)
        raise


async def _run(work: Work, resumed: bool) -> Failure | None:
    if resumed and work.step.escalate:
        _recall_agent(work)
    if resumed and work.progress.phase == "landing" and (commits := await land.finish_landing(work)):
        landing = landing_of(work)
        landing.commits = commits
        for name, checkout, tree in zip(work.step.repos, work.home, work.progress.trees, strict=True):
            landing.changes[name] = await checkout.repo.changes(checkout.base.tree, tree)
        _dismiss_successor(work)
        return endings.passed(work, landing)
    if work.step.control and work.run.may_be_complete and not resumed and work.progress.iteration == 1:
        work.run.may_be_complete = False
        if not await control.unmet_completion(work):
            return endings.needless(work)
        work.progress.phase = "rest"
    decision = (await _attach(work) or await resume.pick_up(work)) if resumed else None
    while True:
        if decision is None:
            await waits.respect_limit(work, work.step.agent)
            if spent := work.run.meter.spent():
                return endings.out_of_budget(work, spent)
            if not (decision := await prepare(work)):
                await attempt(work)
                decision = await judge(work)
        if decision.action == "pass":
            if isinstance(verdict := await reviewed(work), Failure):
                await work.keep()
                return endings.out_of_budget(work, verdict)
            decision = verdict
        if decision.action == "pass":
            if asked := await approval.for_step(work):
                await put_back(work, work.progress.trees, by="the hook and the checks")
                await work.rest()
                return endings.awaiting(work, asked)
            outcome = await _land(work)
            if not isinstance(outcome, Decision):
                return outcome
            decision = outcome
        await work.rest()
        if decision.action in ("fail", "block"):
            _dismiss_successor(work)
            return endings.ended(work, decision)
        await _recover(work, decision)
        decision = None


async def _attach(work: Work) -> Decision | None:
    """An agent on another machine has outlived the runner, so its attempt goes on."""
    work.read_amendments()
    if work.progress.phase != "agent" or not outlasting(work, work.step.agent):
        return None
    await snapshot(work)
    await work.keep()  # the agent's changes will overwrite any that a person has made to the same files
    await attempt(work)
    return await judge(work)


def _recall_agent(work: Work) -> None:
    """A start names each step's own agent in the journal, though another may have taken over."""
    work.read_amendments()
    calls = queries.calls(work.run.journal.db, work.run.id).get(work.step.id, [])
    if last := next((call for call in reversed(calls) if call.purpose == "work"), None):
        work.run.journal.step(work.step.id, agent=last.agent.partition(":")[0], model=last.model)


def _dismiss_successor(work: Work) -> None:
    """Whoever went on in the conversation of an escalated repair might inherit its model."""
    if work.step.escalate and work.step.agent != work.run.steps[work.step.id].agent:
        work.progress.conversation = None


async def _land(work: Work) -> Decision | Failure | None:
    """A decision, if on its way to the branch it turned out not to pass."""
    gate = work.run.gate
    if work.lane and work.progress.phase != "checks":
        await work.keep()  # it may have a while to wait
    if ahead := gate.ahead_of(work.step):
        work.run.journal.step(work.step.id, activity=f"waiting to land after {', '.join(ahead)}")
    async with gate.turn(work.step):
        while True:
            merged = await merge.onto_tip(work) if work.lane else None
            if merged and merge.needs_judging(work, merged):
                await merge.catch_up(work, merged)
                if (decision := await judge(work)).action != "pass":
                    return decision
                merged = None
            landing = landing_of(work)
            try:
                commits = await (land.from_lane(work, merged) if work.lane else land.land(work))
            except Refusal as refusal:
                await put_back(work, work.progress.trees, by="the hooks")
                work.progress.failed = (Result(refusal.who, False, refusal.output),)
                return Decision("fail", Failure("hook", f"the {refusal.who} refused the commit", halts=True))
            if commits is not None:
                landing.commits = commits
                _dismiss_successor(work)
                outcome = endings.passed(work, landing)
                await land.post_commit(work)
                await _show_diff(work)
                return outcome


async def _show_diff(work: Work) -> None:
    if (level := work.run.detail.diff) == "none":
        return
    attempts = queries.attempt_rows(work.run.journal.db, work.run.id, work.step.id)
    for name, before, after in json.loads(attempts[-1]["spans"]) if attempts else ():
        patch = await work.checkout(name).repo.patch(
            before, after, "--stat" if level == "stat" else "--patch"
        )
        lines = patch.splitlines()
        work.run.journal.tell(
            "step.diff", "\n".join(lines[:_DIFF_LINES] + ["…"] * (len(lines) > _DIFF_LINES)), work.step.id
        )


async def _recover(work: Work, decision: Decision) -> None:
    """Prepare the next call of the agent, and wait until it is due."""
    step, progress, action, failure = work.step, work.progress, decision.action, decision.failure
    assert failure
    progress.history.append(Past(action, failure.code, decision.delay))
    progress.answer = None
    until = waits.due(work, step.agent, decision)
    delay = round(until.left, 2)
    if action == "wait":
        progress.waited = True
        work.save(activity=None)
        await waits.wait(work, failure.text, until)
        return
    assert action == "retry" or action == "repair" or action == "resume"
    if action != "resume":
        count = sum(past.action == action for past in progress.history)
        progress.advice = (
            repair_advice(count, failure, progress.failed)
            if action == "repair"
            else retry_advice(count, failure)
        )
        if action == "retry" and step.report == "none":  # a bare text is sent again as it was
            progress.advice = ""
        progress.number += 1
        progress.played += 1
        if not step.shared or failure.code == "context_full":
            progress.conversation = None
    work.read_amendments()
    successor = work.step.agent
    if successor != step.agent:
        progress.agent, progress.conversation = successor.name, None
    with work.run.journal.together():
        close_attempt(work, "failed", failure.code)
        progress.kind = action
        work.run.working(step)
        work.save(activity=None)
        text = f"{failure.text}; {action} {f'in {delay:.1f} s' if delay >= 0.1 else 'follows'}"
        text += f", escalated to {successor.label}" if successor != step.agent else ""
        work.run.journal.event("prompt.recovering", text, step.id, "warning")
    await waits.sleep_until(work, until)
