"""Waiting out an agent's limit, an outage or a back-off."""

import asyncio
import random
import time

from treadle.engine.due import Due
from treadle.engine.step.decide import Decision
from treadle.engine.step.work import Work
from treadle.plan.agent import AgentSpec

#: When one lane meets one of these, the others on that agent wait too.
_LIMITS = ("usage_limit", "provider_rate_limit")


def due(work: Work, agent: AgentSpec, decision: Decision) -> Due:
    """When the agent may be called again."""
    assert decision.failure
    jitter = work.step.recovery.retry.jitter and decision.action != "wait"
    until = Due.after(decision.delay * (random.uniform(0.5, 1) if jitter else 1))
    if decision.failure.code in _LIMITS:
        known = work.run.limits.get(agent.name)
        if not known or known[0].left < until.left:
            work.run.limits[agent.name] = until, decision.failure.text
    return until


async def respect_limit(work: Work, agent: AgentSpec) -> None:
    until, said = work.run.limits.get(agent.name, (Due(0, 0), ""))
    while until.left > 0 and work.run.meter.seconds_left > 0:
        await wait(work, said, until)
        work.run.working(work.step)
        until, said = work.run.limits[agent.name]


async def wait(work: Work, why: str, until: Due) -> None:
    when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(until.wall))
    work.run.waiting(work.step, f"until {when}: {why}", until.wall)
    await sleep_until(work, until)


async def sleep_until(work: Work, until: Due) -> None:
    while (left := min(until.left, work.run.meter.seconds_left)) > 0:
        await asyncio.sleep(min(left, 30))
