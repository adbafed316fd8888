"""What the journal is told when a step passes, fails, or stops for a person or a budget."""

import json
import time
from typing import Any

from treadle.engine.flow import outputs
from treadle.engine.ledger import Landing
from treadle.engine.start.baseline import green_key
from treadle.engine.step import approval
from treadle.engine.step.attempt import close_attempt
from treadle.engine.step.decide import AGAIN, AWAITING, FINISHED, PRODUCT_BLOCKED, Decision, Failure
from treadle.engine.step.progress import Sequel
from treadle.engine.step.work import Work
from treadle.journal import queries
from treadle.journal.records import Approval
from treadle.plan.errors import some

_CATEGORIES = {
    **dict.fromkeys(("checks", "hook", "review"), "product-test"),
    **dict.fromkeys(("scope", "branch", "secret", "tangled"), "path-policy"),
    **dict.fromkeys(("blocked", "missing_report", "gate", "outputs"), "completion-contract"),
    **dict.fromkeys(
        ("provider_capacity", "overloaded", "usage_limit", "provider_rate_limit"), "model-capacity"
    ),
    **dict.fromkeys(
        ("fault", "setup", "provider_auth_claim", "unknown_model", "quota", "cannot_start"),
        "environment-capability",
    ),
    "user_cancelled": "cancellation",
}


def passed(work: Work, landing: Landing) -> Failure | None:
    """Its work has landed. For a gate, and under agent control, that is not the same as being done."""
    step, progress, run = work.step, work.progress, work.run
    answer, sequel = progress.answer, progress.sequel
    assert answer
    if step.report == "gate":
        sequel = Sequel("block", Failure(PRODUCT_BLOCKED, PRODUCT_BLOCKED, halts=True))
    state = {"repeat": "running", "block": "blocked", "fail": "failed"}.get(sequel.action, "passed")
    if not work.lane and sequel.action != "repeat":
        run.conversations[step.agent.name] = progress.conversation
    run.answers[step.id] = answer.text
    asked, edits = approval.for_edits(work, landing.commits), _edits(work)
    known = (
        json.loads(queries.step_row(run.journal.db, run.id, step.id)["control"] or "{}")
        if step.control
        else {}
    )
    proof = "edited-checks" if known.get("proof") == "edited-checks" else progress.proof
    # After a block or a failure, a resume counts its iterations anew.
    known |= {
        "proof": proof,
        "next": progress.iteration + 1 if state == "running" else 1,
        "advice": sequel.advice,
    }
    why = sequel.failure.text if sequel.failure and state != "passed" else None
    with run.journal.together():
        close_attempt(work, "blocked" if step.report == "gate" else "passed")
        _add_to_ledger(work, landing)
        outputs.bind(work)
        run.journal.step(
            step.id,
            state=state,
            reason=why or edits or _remark(work),
            proof=proof if state == "passed" else None,
            commits=progress.earlier_commits + landing.commits,
            kept=step.commit is None,
            approval=asked and asked._asdict(),
            control=known if step.control else None,
            flaky=progress.flaky,
            progress=None,
            activity=None,
            findings=[(result.check, result.output) for result in sequel.failed],
            failure_report=answer.failure_report
            or ({"summary": why} if why and step.report != "gate" else None),
            answer=answer.text,
            conversation=None if work.lane else progress.conversation,
            ended_at=None if state == "running" else time.time(),
        )
        where = "".join(f", {commit[:10]}" for commit in landing.commits)
        if state == "passed":
            although = (
                f", although {answer.error.message}: its checks fail without the change"
                if answer.error
                else ""
            )
            run.journal.event("step.passed", f"passed ({proof}){where}{although}", step.id)
        elif state == "running":
            rejected = "; its finish was rejected" if sequel.failed else ""
            run.journal.event(
                "step.iterated", f"iteration {progress.iteration} passed{where}{rejected}", step.id
            )
        else:
            run.journal.event(f"step.{state}", f"{state}: {why}{where}", step.id, "error")
        for text in filter(
            None, [edits, *(f"flaky: {check} passed only when run again" for check in progress.flaky)]
        ):
            run.warn(step.id, text)
    progress.phase = "rest"
    return Failure(AGAIN, "") if sequel.action == "repeat" else sequel.failure


def needless(work: Work) -> Failure:
    """The plan's completion checks pass before its agent has run."""
    work.progress.phase = "rest"
    work.run.journal.step(
        work.step.id, state="pending", progress=None, activity=None, started_at=None, control=None
    )
    return Failure(FINISHED, "its completion checks pass already")


def _remark(work: Work) -> str | None:
    answer = work.progress.answer
    if work.step.is_command and answer and answer.text != "0":
        return f"exit {answer.text}, which its pipeline acts on"
    return "its checks passed before any agent ran" if work.progress.unaided else None


def _edits(work: Work) -> str | None:
    if found := work.progress.weakening:
        return f"{some(found.checks, 3)} passes only with the edits to {some(found.paths)}"
    return f"it passed under a relaxed contract: {some(work.step.relaxed)}" if work.step.relaxed else None


def _add_to_ledger(work: Work, landing: Landing) -> None:
    run, step = work.run, work.step
    landing.checked = [check.key for check in work.checks]
    landing.flagged = work.progress.weakening.paths if work.progress.weakening else []
    landing.red = {
        key: result.tests for key, result in work.results.items() if key in run.red and result.tests
    }
    run.ledger.add(landing, step.placed(step.checks))
    if step.project_checks and work.results and not run.red and len(step.repos) == 1:
        run.journal.green(green_key(run.plan, work.trees, step.placed(step.project_checks)))


def awaiting(work: Work, asked: Approval) -> Failure:
    asks = work.step.wiring and work.step.wiring.asks
    text = f"it waits for approval{f': {work.step.title}' if asks else ' before it lands'}"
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
    if report["summary"] not in text and failure.code == "blocked":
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
        if not line.strip(" `*_#-").startswith(("STATUS", "NEXT_PROMPT_SAFE", "BAIL"))
    ]
    derived = {
        "category": _CATEGORIES.get(failure.code, "product-test" if work.step.is_command else "worker-crash"),
        "summary": reasons[-1] if reasons else failure.text,
        "feature_evidence": [],
        "blocking_checks": [result.check for result in work.progress.failed],
        "evidence_report": None,
        "next_action": None,
        "denied": list(answer.denied) if answer else [],
    }
    return derived | (answer.failure_report if answer else {})
