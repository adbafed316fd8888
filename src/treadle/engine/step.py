"""One step, from its first attempt to its end."""

import asyncio
import random
import time
from typing import Any

from treadle.checks.site import Result
from treadle.engine import land, resume
from treadle.engine.attempt import attempt, close_attempt
from treadle.engine.decide import Decision, Failure, Past
from treadle.engine.judge import judge
from treadle.engine.prompt import repair_advice, retry_advice
from treadle.engine.work import Work
from treadle.git.hooks import Refusal
from treadle.plan.errors import some

PRODUCT_BLOCKED = "product-blocked"

_CATEGORIES = {
    **dict.fromkeys(("checks", "hook"), "product-test"),
    **dict.fromkeys(("scope", "branch", "secret", "tangled"), "path-policy"),
    **dict.fromkeys(("blocked", "missing_report", "gate"), "completion-contract"),
    **dict.fromkeys(
        ("provider_capacity", "overloaded", "usage_limit", "provider_rate_limit"), "model-capacity"
    ),
    **dict.fromkeys(
        ("fault", "provider_auth_claim", "unknown_model", "quota", "cannot_start"), "environment-capability"
    ),
    "user_cancelled": "cancellation",
}


async def run_step(work: Work, resumed: bool) -> Failure | None:
    """Why the step did not pass, if it did not."""
    try:
        return await _run(work, resumed)
    except asyncio.CancelledError:
        await resume.pause(work)
        raise


async def _run(work: Work, resumed: bool) -> Failure | None:
    if resumed and work.progress.phase == "landing" and (commits := await land.finish_landing(work)):
        return _passed(work, commits)
    decision = await resume.pick_up(work) if resumed else None
    while True:
        if decision is None:
            await attempt(work)
            decision = await judge(work)
        if decision.action == "pass":
            try:
                return await _land(work)
            except Refusal as refusal:
                await work.put_back(work.progress.trees, by="the hooks")
                work.progress.failed = (Result(refusal.who, False, refusal.output),)
                decision = Decision(
                    "fail", Failure("hook", f"the {refusal.who} refused the commit", halts=True)
                )
        await work.rest()
        if decision.action in ("fail", "block"):
            return _ended(work, decision)
        await _recover(work, decision)
        decision = None


async def _land(work: Work) -> Failure | None:
    work.progress.proof = "checked" if work.step.checks else "claimed"
    outcome = _passed(work, await land.land(work))
    await land.post_commit(work)
    return outcome


def _passed(work: Work, commits: list[str]) -> Failure | None:
    step, progress, run = work.step, work.progress, work.run
    assert progress.answer
    gate = step.report == "gate"
    if not progress.answer.error:
        overridden = ""
    else:
        overridden = f", although {progress.answer.error.message}: its checks fail without the change"
    run.conversations[step.agent.name], run.last_answer = progress.conversation, progress.answer.text
    with run.journal.together():
        close_attempt(work, "blocked" if gate else "passed")
        run.working(step)
        run.journal.step(
            step.id,
            state="blocked" if gate else "passed",
            reason=PRODUCT_BLOCKED if gate else None,
            proof=None if gate else progress.proof,
            commits=commits,
            kept=step.commit is None,
            progress=None,
            activity=None,
            findings=[],
            failure_report=progress.answer.failure_report or None,
            answer=progress.answer.text,
            conversation=progress.conversation,
            ended_at=time.time(),
        )
        where = "".join(f", {commit[:10]}" for commit in commits)
        if gate:
            run.journal.event(
                "step.blocked", f"{PRODUCT_BLOCKED}: the gate reported its block{where}", step.id, "warning"
            )
        else:
            run.journal.event("step.passed", f"passed ({progress.proof}){where}{overridden}", step.id)
    progress.phase = "rest"
    return Failure(PRODUCT_BLOCKED, PRODUCT_BLOCKED, halts=True) if gate else None


def _ended(work: Work, decision: Decision) -> Failure:
    progress, failure = work.progress, decision.failure
    assert failure
    state = "blocked" if decision.action == "block" else "failed"
    report = _failure_report(work, failure)
    text = failure.text
    if report["summary"] != text and failure.code == "blocked":
        text += f": {report['summary']}"
    if report["denied"]:
        text += f" (denied to the agent: {some(report['denied'], 5)})"
    progress.ended = failure
    progress.played += progress.open
    work.log.note(f"[treadle: {state}: {text}]")
    with work.run.journal.together():
        close_attempt(work, state, failure.code)
        findings = [(result.check, result.output) for result in progress.failed]
        work.save(
            state=state,
            reason=text,
            findings=findings,
            failure_report=report,
            activity=None,
            ended_at=time.time(),
        )
        work.run.journal.event(f"step.{state}", f"{state}: {text}", work.step.id, "error")
    return Failure(failure.code, text, failure.halts)


def _failure_report(work: Work, failure: Failure) -> dict[str, Any]:
    """The agent's own, with what it left out derived from the evidence."""
    answer = work.progress.answer
    said = (
        [line for line in answer.text.splitlines() if line.strip()]
        if answer and failure.code == "blocked"
        else []
    )
    reasons = [
        line.strip()[:300]
        for line in said
        if not line.strip(" `").startswith(("STATUS", "NEXT_PROMPT_SAFE", "BAIL"))
    ]
    derived = {
        "category": _CATEGORIES.get(failure.code, "worker-crash"),
        "summary": reasons[-1] if reasons else failure.text,
        "feature_evidence": [],
        "blocking_checks": [result.check for result in work.progress.failed],
        "evidence_report": None,
        "next_action": None,
        "denied": list(answer.denied) if answer else [],
    }
    return derived | (answer.failure_report if answer else {})


async def _recover(work: Work, decision: Decision) -> None:
    """Prepare the next call of the agent, and wait until it is due."""
    step, progress, action, failure = work.step, work.progress, decision.action, decision.failure
    assert failure
    progress.history.append(Past(action, failure.code, decision.delay))
    if action == "wait":
        await _wait(work, failure, time.time() + decision.delay)
        return
    assert action == "retry" or action == "repair" or action == "resume"
    delay = decision.delay * (random.uniform(0.5, 1) if step.recovery.retry.jitter else 1)
    if action != "resume":
        count = sum(past.action == action for past in progress.history)
        progress.advice = (
            repair_advice(count, failure, progress.failed)
            if action == "repair"
            else retry_advice(count, failure)
        )
        progress.number += 1
        progress.played += 1
        if not step.shared or failure.code == "context_full":
            progress.conversation = None
    with work.run.journal.together():
        close_attempt(work, "failed", failure.code)
        progress.kind = action
        work.run.working(step)
        work.save(activity=None)
        text = f"{failure.text}; {action} {f'in {delay:.1f} s' if delay >= 0.1 else 'follows'}"
        work.run.journal.event("prompt.recovering", text, step.id, "warning")
    await asyncio.sleep(delay)


async def _wait(work: Work, failure: Failure, until: float) -> None:
    """By the wall clock, so that a limit which resets while the machine sleeps is seen to."""
    work.progress.waited = True
    work.save(activity=None)
    when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(until))
    work.run.waiting(work.step, f"until {when}: {failure.text}", until)
    while (left := until - time.time()) > 0:
        await asyncio.sleep(min(left, 30))
