"""What the journal is told when a step passes, fails, or stops for a person or a budget."""

import time
from typing import Any

from treadle.engine import approval
from treadle.engine.attempt import close_attempt
from treadle.engine.baseline import green_key
from treadle.engine.decide import Decision, Failure
from treadle.engine.ledger import Landing
from treadle.engine.work import Work
from treadle.journal.records import Approval
from treadle.plan.errors import some

PRODUCT_BLOCKED = "product-blocked"
AWAITING = "awaiting"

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


def passed(work: Work, landing: Landing) -> Failure | None:
    step, progress, run = work.step, work.progress, work.run
    assert progress.answer
    gate = step.report == "gate"
    if not work.lane:
        run.conversations[step.agent.name] = progress.conversation
    run.answers[step.id] = progress.answer.text
    asked = approval.for_edits(work, landing.commits)
    with run.journal.together():
        close_attempt(work, "blocked" if gate else "passed")
        _add_to_ledger(work, landing)
        run.journal.step(
            step.id,
            state="blocked" if gate else "passed",
            reason=PRODUCT_BLOCKED if gate else _edits(work),
            proof=None if gate else progress.proof,
            commits=landing.commits,
            kept=step.commit is None,
            approval=asked and asked._asdict(),
            flaky=progress.flaky,
            progress=None,
            activity=None,
            findings=[],
            failure_report=progress.answer.failure_report or None,
            answer=progress.answer.text,
            conversation=None if work.lane else progress.conversation,
            ended_at=time.time(),
        )
        where = "".join(f", {commit[:10]}" for commit in landing.commits)
        if gate:
            run.journal.event(
                "step.blocked", f"{PRODUCT_BLOCKED}: the gate reported its block{where}", step.id, "warning"
            )
        else:
            error = progress.answer.error
            although = f", although {error.message}: its checks fail without the change" if error else ""
            run.journal.event("step.passed", f"passed ({progress.proof}){where}{although}", step.id)
        for text in filter(
            None, [_edits(work), *(f"flaky: {check} passed only when run again" for check in progress.flaky)]
        ):
            run.warn(step.id, text)
    progress.phase = "rest"
    return Failure(PRODUCT_BLOCKED, PRODUCT_BLOCKED, halts=True) if gate else None


def _edits(work: Work) -> str | None:
    found = work.progress.weakening
    return f"{some(found.checks, 3)} passes only with the edits to {some(found.paths)}" if found else None


def _add_to_ledger(work: Work, landing: Landing) -> None:
    run, step = work.run, work.step
    landing.checked = [check.key for check in work.checks]
    landing.flagged = work.progress.weakening.paths if work.progress.weakening else []
    landing.red = {
        key: result.tests for key, result in work.results.items() if key in run.red and result.tests
    }
    run.ledger.add(landing, step.placed(step.checks))
    if step.project_checks and work.results and not run.red:
        run.journal.green(green_key(run.plan, work.trees, step.placed(step.project_checks)))


def awaiting(work: Work, asked: Approval) -> Failure:
    text = "it waits for approval before it lands"
    work.progress.awaiting = True
    with work.run.journal.together(durable=True):
        close_attempt(work, "passed")
        work.save(state="waiting", reason=text, approval=asked._asdict(), activity=None, ended_at=time.time())
        work.run.journal.event("step.waiting", text, work.step.id, "warning")
    return Failure(AWAITING, text)


def out_of_budget(work: Work, spent: Failure) -> Failure:
    """It has not failed: with a larger budget, it goes on where it is."""
    work.save(state="pending", reason=spent.text, activity=None, ended_at=time.time())
    return spent


def ended(work: Work, decision: Decision) -> Failure:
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
