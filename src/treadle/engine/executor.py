"""Where a step's agent and checks run. All that judges, decides and lands is the same wherever that is."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from treadle.agents.base import Emit, Readiness, Reply, Request
from treadle.checks.junit import Tests
from treadle.checks.site import Result
from treadle.git.repo import Repo
from treadle.plan.check import Check
from treadle.plan.model import Plan, Step
from treadle.plan.usage import Usage

if TYPE_CHECKING:  # a Work's run has an executor
    from treadle.engine.step.work import Work


class Executor(Protocol):
    #: Whether it runs them on other machines.
    is_remote: bool

    async def examine(self, plan: Plan, steps: Sequence[Step], repo: Repo) -> Readiness:
        """Whether it can run these steps' agents. This calls no model."""

    async def call(self, work: "Work", request: Request, emit: Emit) -> Reply:
        """One turn of an agent. When this returns or is cancelled, the working trees hold what it wrote."""

    async def end_job(self, ticket: str) -> Usage | None:
        """End a call that has outlived its runner. Returns all that it spent, if it could be reached."""

    async def check(
        self, work: "Work", checks: Sequence[Check], red: Mapping[str, Tests], old_inputs: bool
    ) -> list[Result]:
        """A result for each check, on the working trees as they are. The caller puts them back."""
