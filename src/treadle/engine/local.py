"""The executor that runs agents and checks on this machine."""

import asyncio
from collections.abc import Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING

from msgspec.structs import replace

from treadle import agents
from treadle.agents import failures
from treadle.agents.base import Activity, AgentError, AgentEvent, Emit, Readiness, Reply, Request, Stalled
from treadle.checks.bytecode import outdate_bytecode
from treadle.checks.junit import Tests
from treadle.checks.site import Result, Site
from treadle.checks.verify import run_checks
from treadle.engine.step.decide import OUTAGE_PATIENCE
from treadle.git.repo import Repo
from treadle.plan.check import Check
from treadle.plan.errors import Problem
from treadle.plan.model import Plan, Step
from treadle.process.pool import CannotStart

if TYPE_CHECKING:
    from treadle.engine.step.work import Work


class Local:
    is_remote = False

    async def examine(self, plan: Plan, steps: Sequence[Step], repo: Repo) -> Readiness:
        found = Readiness()
        for spec, env in dict.fromkeys((step.agent, tuple(step.env.items())) for step in steps):
            agent, its_pool = agents.agent(spec), copy(repo.pool)
            its_pool.env = repo.pool.env | dict(env)  # a step's `env` may hold the agent's key, or its PATH
            one = await agent.check(spec, plan.root, its_pool)
            prices = not one.problems and plan.budget.max_cost is not None and agent.TRAITS.prices
            if prices and not await prices(spec, plan.root, its_pool):
                cause = f"--max-cost cannot be kept: the price of {spec} is not known"
                one.problems.append(Problem(cause, "name a model that has one, or use --max-tokens instead"))
            found.problems += one.problems
            found.warnings += one.warnings
        if chosen := [step.agent for step in steps if step.model_needs and step.agent.model]:
            from treadle.agents import catalog

            await catalog.check(chosen, plan.root, repo.pool, found)
        return found

    async def call(self, work: "Work", request: Request, emit: Emit) -> Reply:
        step = work.step
        return await timed_call(
            request, emit, Timers(step.idle_timeout, step.timeout, step.timeout_is_retried)
        )

    async def end_job(self, ticket: str) -> None:
        """No job on another machine can be reached from here."""

    async def check(
        self, work: "Work", checks: Sequence[Check], red: Mapping[str, Tests], old_inputs: bool
    ) -> list[Result]:
        run, names = work.run, work.step.repos
        site = Site(
            repos={name: checkout.repo for name, checkout in zip(names, work.home, strict=True)},
            places=run.plan.folders(work.roots),
            changed={name: paths for name, (_, paths) in zip(names, work.paths(), strict=True)},
            left_alone={
                name: frozenset({*checkout.loose, *checkout.base.unseen} - {*paths})
                for name, (checkout, paths) in zip(names, work.paths(), strict=True)
            },
            env=work.marks,
            pool=run.pool,
            log=work.log,
        )
        for checkout in work.home:
            await outdate_bytecode(checkout.repo.root, checkout.stirred)
        results = []
        async with work.staged(), work.guarded():
            for one in checks:
                run.journal.step(work.step.id, activity=f"check: {one.clause}".partition("\n")[0])
                env = work.marks | (work.worktree.env(one.env) if work.worktree else {})
                results += await run_checks([one], replace(site, env=env), red, vanished_count=not old_inputs)
        return results


async def timed_call(request: Request, emit: Emit, timers: "Timers") -> Reply:
    def heard(event: AgentEvent) -> None:
        if isinstance(event, Activity) and is_worth_showing(event) and not event.logged:
            to_log(f"{event.text[:100_000]}\n".encode())
        emit(event)
        timers.heard(event)

    try:
        async with timers.timer:
            timers.rearm()
            with request.log.output() as to_log:
                return await agents.agent(request.spec).run(request, heard)
    except CannotStart as error:
        return Reply(error=failures.error("cannot_start", str(error)))
    except TimeoutError:
        return Reply(error=timers.expiry())


def is_worth_showing(activity: Activity) -> bool:
    return activity.kind in ("message", "tool", "stderr") and bool(activity.text.strip())


def ends_stall(activity: Activity) -> bool:
    """An agent that waits for its service may go on complaining of it."""
    return activity.kind in ("message", "thinking", "tool") and bool(activity.text.strip())


class Timers:
    """They run on the loop's clock, which stands still while the machine sleeps."""

    def __init__(
        self,
        idle: float,
        timeout: float | None = None,
        retried: bool = False,
        patience: float = OUTAGE_PATIENCE,
    ) -> None:
        """`patience` is how long the agent may wait for its service."""
        self.idle, self.timeout, self.retried, self.patience = idle, timeout, retried, patience
        self.loop, self.stall = asyncio.get_running_loop(), ""
        self.timer = asyncio.timeout(None)
        self.deadline = self.loop.time() + (timeout or float("inf"))
        self.stalled_since: float | None = None

    def heard(self, event: AgentEvent) -> None:
        if self.stalled_since is None:
            if isinstance(event, Stalled):
                self.stalled_since, self.stall = self.loop.time(), event.reason
        elif isinstance(event, Activity) and ends_stall(event):
            self.deadline += self.loop.time() - self.stalled_since
            self.stalled_since = None
        self.rearm()

    def rearm(self) -> None:
        if self.timer.expired():
            return
        if self.stalled_since is None:
            self.timer.reschedule(min(self.deadline, self.loop.time() + self.idle))
        else:
            self.timer.reschedule(self.stalled_since + self.patience)

    def expiry(self) -> AgentError:
        if self.stalled_since is not None:
            span = f"{self.patience / 3600:g} hours" if self.patience > 3600 else f"{self.patience:g} s"
            return AgentError("unreachable", f"no answer for {span}: {self.stall}", halts=True)
        if self.timer.when() == self.deadline:
            kind = "transport_timeout" if self.retried else "timeout"
            return failures.error(kind, f"the agent was ended at its timeout of {self.timeout:g} s")
        return failures.error("transport_timeout", f"the agent was ended, silent for {self.idle:g} s")
