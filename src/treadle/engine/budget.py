"""A run's budgets. They cover all of its starts."""

import asyncio
import time
from collections.abc import Iterable

from treadle import agents
from treadle.engine.step.decide import Failure
from treadle.journal import queries
from treadle.journal.recorder import Recorder
from treadle.plan.errors import Problem
from treadle.plan.model import Budget, Step


def unmeasurable(budget: Budget, steps: Iterable[Step]) -> list[Problem]:
    limits = {"tokens": budget.max_tokens, "cost": budget.max_cost}
    return [
        Problem(
            f"--max-{what} cannot be kept: the agent {spec.name} does not report its {what}",
            "use --max-time instead",
        )
        for spec in dict.fromkeys(step.agent for step in steps)
        for what, limit in limits.items()
        if limit is not None and what not in agents.agent(spec).TRAITS.can
    ]


class Meter:
    """Time is counted while the runner lives and the machine is awake."""

    def __init__(self, budget: Budget, journal: Recorder, elapsed: float) -> None:
        self._budget, self._journal = budget, journal
        self._origin = time.monotonic() - elapsed

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    @property
    def seconds_left(self) -> float:
        return float("inf") if self._budget.max_time is None else self._budget.max_time - self.elapsed

    def spent(self) -> Failure | None:
        """A budget that has run out. The failure's code is its flag."""
        found = self._spent()
        return Failure(*found, halts=True) if found else None

    def _spent(self) -> tuple[str, str] | None:
        budget = self._budget
        if self.seconds_left <= 0:
            return "--max-time", f"the time budget ran out: {self.elapsed:.0f} s of {budget.max_time:g} s"
        if budget.max_tokens is None and budget.max_cost is None:
            return None
        used = queries.run_usage(self._journal.db, self._journal.id)
        if budget.max_tokens is not None and (used.tokens or 0) >= budget.max_tokens:
            return "--max-tokens", f"the token budget ran out: {used.tokens or 0:,} of {budget.max_tokens:,}"
        if budget.max_cost is not None and (used.cost_usd or 0) >= budget.max_cost:
            return (
                "--max-cost",
                f"the cost budget ran out: ${used.cost_usd or 0:.2f} of ${budget.max_cost:.2f}",
            )
        return None

    async def keep_time(self) -> None:
        """So that a kill forgets no more than a second."""
        while True:
            await asyncio.sleep(1)
            self._journal.run(elapsed=self.elapsed)
