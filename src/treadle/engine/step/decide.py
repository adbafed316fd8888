"""The decision table: what to do after an attempt. It is pure, and the only place that knows."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from treadle.agents.base import AgentError
from treadle.checks.site import Result
from treadle.plan.agent import AgentSpec
from treadle.plan.model import Step
from treadle.plan.recovery import Recovery, Retry

HOUR = 3600
#: How long a service may be down, and how long a usage limit may last. Weekly limits exist.
OUTAGE_PATIENCE, LIMIT_PATIENCE = 6 * HOUR, 8 * 24 * HOUR

PRODUCT_BLOCKED = "product-blocked"
#: These are not failures: the step waits for a person, goes round again, or has ended the run.
AWAITING, AGAIN, FINISHED = "awaiting", "again", "finished"

#: `check` and `prove` ask for more evidence: run the checks; run them without the step's change.
Action = Literal["pass", "retry", "resume", "repair", "wait", "block", "fail", "check", "prove"]


class Failure(Struct, frozen=True):
    #: One word, for programs: `checks`, `scope`, `hook`, or the kind of an agent error.
    code: str
    text: str
    #: No later step may run either.
    halts: bool = False


class Verdict(Struct, frozen=True, kw_only=True):
    """What is known about an attempt so far."""

    #: What no further attempt may mend: a forbidden path, another branch, a secret.
    breach: Failure | None = None
    bad_news: str | None = None
    error: AgentError | None = None
    #: Whether there is a conversation to go on in.
    resumable: bool = False
    changed: bool = False
    has_checks: bool = False
    overridable: bool = True
    #: What failed, and what sort of thing the first was. `None` until the checks have run.
    failed: tuple[Result, ...] | None = None
    failed_on: str = "checks"
    #: Whether the checks fail without the step's change. `None` until that has been tried.
    proven: bool | None = None


class Past(Struct, frozen=True):
    """An earlier decision about the same step."""

    action: Action
    code: str = ""
    delay: float = 0


class Decision(Struct, frozen=True):
    action: Action
    failure: Failure | None = None
    delay: float = 0


def decide(history: Sequence[Past], verdict: Verdict, policy: Recovery, now: float = 0) -> Decision:
    """The first row that fits wins. Every `retry`, `resume`, `repair` and `wait` is bounded."""
    error = verdict.error
    if verdict.breach:
        return Decision("block" if verdict.breach.code == "tangled" else "fail", verdict.breach)
    if verdict.bad_news:
        asked = _count(history, "retry") < policy.recovery_attempts
        news = verdict.bad_news
        said = news if news.startswith("BAIL") else f"the agent reported {news}"  # a command can bail too
        return Decision("retry" if asked else "block", Failure("blocked", said))
    if error and (early := _before_checks(history, error, verdict.resumable, policy, now)):
        return early

    if verdict.failed is None:
        return Decision("check")
    if fault := next((result for result in verdict.failed if result.fault), None):
        return Decision(
            "fail", Failure("fault", f"a check could not run: {_first_line(fault.check)}", halts=True)
        )
    if error is None:
        if not verdict.failed:
            return Decision("pass")
        trigger = policy.repair.trigger_on_nominal_success_with_failed_verifier
        return Decision(
            "repair" if trigger and _can_repair(history, verdict, policy) else "fail", _unmet(verdict)
        )
    provable = verdict.overridable and verdict.has_checks and verdict.changed
    if not verdict.failed and provable and verdict.proven is not False:
        return Decision("pass" if verdict.proven else "prove")
    return _after_error(history, error, verdict, policy)


def agent_after(history: Sequence[Past], step: Step) -> AgentSpec:
    """The step's own agent has the first repair, unless those in `escalate` need them all."""
    own = step.recovery.repair.max_attempts > len(step.escalate)
    return (step.agent, *step.escalate)[max(0, min(_count(history, "repair") - own, len(step.escalate)))]


def _before_checks(
    history: Sequence[Past], error: AgentError, resumable: bool, policy: Recovery, now: float
) -> Decision | None:
    failure = _failure(error)
    if (error.halts and not (error.retryable and error.kind in policy.retry.class_attempts)) or error.final:
        return Decision("fail", failure)
    if error.waits:
        waits = [past for past in _latest(history, "wait") if past.code == error.kind]
        patience = LIMIT_PATIENCE if error.kind == "usage_limit" else OUTAGE_PATIENCE
        if sum(past.delay for past in waits) >= patience:
            return Decision(
                "fail", Failure(failure.code, f"{failure.text} (after {patience // HOUR} h)", halts=True)
            )
        known = error.until is not None and error.until > now
        delay = (error.until or 0) - now + 1 if known else min(2 ** min(len(waits) + 1, 10), 600)
        return Decision("wait", failure, min(delay, patience))
    resumes = _count(_latest(history, "resume", "wait"), "resume")
    return (
        Decision("resume", failure)
        if error.resumable and resumable and resumes < policy.resume_attempts
        else None
    )


def _after_error(history: Sequence[Past], error: AgentError, verdict: Verdict, policy: Recovery) -> Decision:
    retries, limit = _count(history, "retry"), _retry_limit(error, policy.retry)
    asked = retries < policy.recovery_attempts and error.kind != "timeout" and verdict.failed_on != "scope"
    if asked or (error.retryable and retries < limit):
        first = policy.retry.base_delay_ms if error.delay_ms is None else error.delay_ms
        delay = min(first * 2**retries, max(policy.retry.max_delay_ms, policy.retry.base_delay_ms))
        return Decision("retry", _failure(error), delay / 1000)
    trigger = (
        policy.repair.trigger_on_retry_exhaustion_with_workspace_changes
        if retries >= limit
        else policy.repair.trigger_on_provider_failure_with_workspace_changes
    )
    mendable = verdict.failed and verdict.changed and error.kind != "timeout"
    return Decision(
        "repair" if mendable and trigger and _can_repair(history, verdict, policy) else "fail",
        _failure(error),
    )


def _retry_limit(error: AgentError, retry: Retry) -> int:
    own = next((limit for kind, limit in retry.class_attempts.items() if kind == error.kind), None)
    limits = [limit for limit in (own, retry.max_attempts) if limit is not None] or [3]
    return min(limits if error.max_attempts is None else [*limits, error.max_attempts])


def _can_repair(history: Sequence[Past], verdict: Verdict, policy: Recovery) -> bool:
    entitled = verdict.has_checks or verdict.failed_on in ("hook", "conflict", "review")
    return entitled and policy.repair.enabled and _count(history, "repair") < policy.repair.max_attempts


def _failure(error: AgentError) -> Failure:
    labels = {
        "provider_auth_claim": "the agent is not signed in",
        "unknown_model": "unknown model",
        "usage_limit": "usage limit",
        "overloaded": "the service is overloaded",
        "unreachable": "the service is unreachable",
    }
    text = " ".join(error.message.split())
    return Failure(error.kind, f"{labels[error.kind]}: {text}" if error.kind in labels else text, error.halts)


def _unmet(verdict: Verdict) -> Failure:
    assert verdict.failed
    first, others = verdict.failed[0], len(verdict.failed) - 1
    text = f"check failed: {_first_line(first.check)}" if verdict.failed_on == "checks" else first.check
    code = "checks" if verdict.failed_on == "empty" else verdict.failed_on
    return Failure(code, f"{text} (and {others} more)" if others else text)


def _first_line(text: str) -> str:
    line, more, _ = text.partition("\n")
    return f"{line[:200]} …" if more or len(line) > 200 else line


def _count(history: Sequence[Past], action: Action) -> int:
    return sum(past.action == action for past in history)


def _latest(history: Sequence[Past], *actions: Action) -> Sequence[Past]:
    """The run of these actions with which the history ends."""
    start = len(history)
    while start and history[start - 1].action in actions:
        start -= 1
    return history[start:]
