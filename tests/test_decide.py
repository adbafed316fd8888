"""Properties of the decision table, over seeded random verdicts."""

import random
from collections import Counter

import pytest

from treadle.agents.failures import error
from treadle.checks.site import Result
from treadle.engine.step.decide import Failure, Past, Verdict, decide
from treadle.plan.recovery import Recovery, Repair, Retry

KINDS = "provider_capacity transport_disconnect missing_report overloaded usage_limit user_cancelled quota"
FAILED, FAULT = Result("c", False), Result("c", False, fault=True)


def random_verdict(dice):
    return Verdict(
        breach=dice.choice([None] * 20 + [Failure("scope", "x")]),
        bad_news=dice.choice([None] * 10 + ["STATUS: BLOCKED"]),
        error=dice.choice([None, error(dice.choice(KINDS.split()), "x")]),
        resumable=dice.random() < 0.5,
        changed=dice.random() < 0.8,
        has_checks=dice.random() < 0.8,
        failed=dice.choice([(), (FAILED,), (FAILED,), (FAILED,), (FAILED, FAULT)]),
        proven=dice.random() < 0.5,
    )


def random_policy(dice):
    retry = Retry(dice.choice([None, 0, 1, 5]), dice.choice([{}, {"provider_capacity": 4}]))
    return Recovery(
        dice.randint(0, 2), dice.choice([0, 0, 2]), retry, Repair(dice.random() < 0.9, dice.randint(0, 3))
    )


def test_only_clean_or_proven_work_passes():
    dice = random.Random(1)
    for _ in range(5000):
        verdict = random_verdict(dice)
        if decide([], verdict, random_policy(dice)).action == "pass":
            assert not (verdict.breach or verdict.bad_news or verdict.failed)
            assert not verdict.error or (verdict.proven and verdict.has_checks and not verdict.error.final)


def test_recovery_stays_within_its_budgets_whatever_keeps_happening():
    dice = random.Random(2)
    for _ in range(1000):
        policy, verdicts, history = random_policy(dice), [random_verdict(dice) for _ in range(2)], []
        while (decision := decide(history, verdicts[len(history) // 3 % 2], policy)).action not in (
            "pass",
            "fail",
            "block",
        ):
            history.append(Past(decision.action, decision.failure.code, decision.delay))
            assert len(history) < 20_000
        counts = Counter(past.action for past in history)
        assert counts["repair"] <= policy.repair.max_attempts * policy.repair.enabled
        cap = 4 if policy.retry.max_attempts is None else policy.retry.max_attempts
        assert counts["retry"] <= max(cap, policy.recovery_attempts)


@pytest.mark.parametrize(("kind", "hours"), [("overloaded", 6), ("unreachable", 6), ("usage_limit", 8 * 24)])
def test_waiting_grows_and_ends(kind, hours):
    history = []
    while (decision := decide(history, Verdict(error=error(kind, "x")), Recovery())).action == "wait":
        history.append(Past("wait", kind, decision.delay))
    delays = [past.delay for past in history]
    assert delays == sorted(delays) and delays[0] < delays[-1]
    assert round(sum(delays) / 3600) == hours and decision.failure.halts


def test_a_known_reset_is_waited_for():
    assert (
        decide([], Verdict(error=error("usage_limit", "x", until=5000)), Recovery(), now=1000).delay == 4001
    )
