"""Waiting out an agent's limit, an outage or a back-off."""

import asyncio
import random
import time

from treadle.engine.decide import Decision
from treadle.engine.work import Work
from treadle.plan.model import AgentSpec

#: When one lane meets one of these, the others on that agent wait too.
_LIMITS = ("usage_limit", "provider_rate_limit")


def due(work: Work, agent: AgentSpec, decision: Decision) -> float:
    """When the agent may be called again."""
    assert decision.failure
    jitter = work.step.recovery.retry.jitter and decision.action != "wait"
    until = time.time() + decision.delay * (random.uniform(0.5, 1) if jitter else 1)
    if decision.failure.code in _LIMITS:
        limits = work.run.limits
        limits[agent.name] = max(limits.get(agent.name, (0, "")), (until, decision.failure.text))
    return until


async def respect_limit(work: Work, agent: AgentSpec) -> None:
    until, said = work.run.limits.get(agent.name, (0, ""))
    while until > time.time() and work.run.meter.seconds_left > 0:
        await wait(work, said, until)
        work.run.working(work.step)
        until, said = work.run.limits[agent.name]


async def wait(work: Work, why: str, until: float) -> None:
    when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(until))
    work.run.waiting(work.step, f"until {when}: {why}", until)
    await sleep_until(work, until)


async def sleep_until(work: Work, until: float) -> None:
    """By the wall clock, so that a limit which resets while the machine sleeps is seen to."""
    while (left := min(until - time.time(), work.run.meter.seconds_left)) > 0:
        await asyncio.sleep(min(left, 30))
