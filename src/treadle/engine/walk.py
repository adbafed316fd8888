"""Walking a Plan. To resume is to walk it again, and skip what the journal says is done."""

import asyncio
import time
from collections.abc import Mapping

from treadle.engine.order import Order
from treadle.engine.run import Run
from treadle.engine.step.cycle import run_step
from treadle.engine.step.decide import AGAIN, AWAITING, FINISHED, Failure
from treadle.engine.step.progress import Progress
from treadle.engine.step.take_up import take_up
from treadle.engine.step.undo import clear
from treadle.engine.step.work import Work
from treadle.journal import queries
from treadle.plan.errors import some
from treadle.plan.model import Step


class Walk:
    def __init__(self, run: Run, todo: list[Step], unfinished: Mapping[str, Progress]) -> None:
        self.run, self.unfinished = run, unfinished
        #: Why each step that did not pass did not.
        self.failures: dict[str, Failure] = {}
        self._holder = next((name for name, progress in unfinished.items() if not progress.lane), None)
        self._order = Order(todo, self._holder, side_by_side=run.plan.jobs > 1)
        self._running: dict[asyncio.Task[Failure | None], Step] = {}
        #: Failed work that is still in the checkout, or in a lane.
        self._leftovers: list[Work] = []
        self._halted = False
        self._trouble: BaseException | None = None

    async def walk(self) -> dict[str, Failure]:
        try:
            while await self._start_ready():
                done, _ = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    self._finished(self._running.pop(task), task)
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
        if self._trouble:
            raise self._trouble
        for work in self._leftovers if self.run.plan.rollback else ():
            if not self.failures[work.step.id].halts:
                await clear(work)
        return self.failures

    async def _start_ready(self) -> bool:
        """False when nothing is running, and nothing can start."""
        while not self._halted and len(self._running) < self.run.plan.jobs:
            if any(step.id == self._holder for step in self._running.values()) or not (
                step := self._order.next()
            ):
                break
            if step.id not in self.unfinished and (spent := self.run.meter.spent()):
                self.failures[step.id], self._halted = spent, True
                break
            await self._make_room()
            self.run.gate.enter(step)
            self._running[asyncio.create_task(self._run(step))] = step
        return bool(self._running)

    async def _make_room(self) -> None:
        """Failed work leaves the checkout before another step starts. In lanes it stays, within reason."""
        in_lanes = [work for work in self._leftovers if work.lane]
        for work in [*(work for work in self._leftovers if not work.lane), *in_lanes[: -self.run.plan.jobs]]:
            self._leftovers.remove(work)
            await clear(work)
            if work.lane:
                self.run.lanes.give_back(work.lane)

    async def _run(self, step: Step) -> Failure | None:
        resumed = step.id in self.unfinished
        work = await take_up(self.run, step, self.unfinished.get(step.id))
        if not resumed and (failure := _not_clean(work)):
            self.run.journal.step(step.id, state="failed", reason=failure.text)
            return failure
        _announce(work, resumed)
        while (failure := await run_step(work, resumed)) and failure.code == AGAIN:
            work, resumed = await take_up(self.run, step, None), False
        if failure is None and work.lane:
            self.run.lanes.give_back(work.lane)
        elif failure and work.progress.ended:
            self._leftovers.append(work)
        elif failure and failure.code == AWAITING and not work.lane:  # it keeps the checkout
            self._halted = True
        return failure

    def _finished(self, step: Step, task: "asyncio.Task[Failure | None]") -> None:
        self.run.gate.leave(step)
        self.run.ended(step)
        if trouble := task.exception():
            self._trouble, self._halted = self._trouble or trouble, True
            return
        if (failure := task.result()) and failure.code == FINISHED:
            self._halted = True
            for name, row in queries.step_rows(self.run.journal.db, self.run.id).items():
                if row["state"] == "pending":
                    self.run.journal.step(
                        name, state="skipped", reason=f"the plan is finished: {failure.text}"
                    )
        elif failure:
            self.failures[step.id] = failure
            if failure.code == AWAITING:
                return
            self._halted |= failure.halts or not self.run.plan.keep_going
        for name, needed in self._order.finish(step, passed=failure is None) if not self._halted else ():
            self.run.journal.step(name, state="skipped", reason=f"it needs {needed}")


def _announce(work: Work, resumed: bool) -> None:
    journal, step = work.run.journal, work.step
    with journal.together():
        times = {} if resumed else {"started_at": time.time()}
        workdir = str(work.lane.path) if work.lane else None
        journal.step(step.id, log=str(work.log.path), workdir=workdir, ended_at=None, **times)
        work.run.working(step)
        where = f" in lane {work.lane.number}" if work.lane else ""
        journal.event("step.started", f"{'resumed' if resumed else 'started'}{where}: {step.title}", step.id)


def _not_clean(work: Work) -> Failure | None:
    dirt = [path for checkout in work.home for path in work.shown(checkout, checkout.loose)]
    if not dirt or not work.run.plan.require_clean or work.worktree:
        return None
    return Failure(
        "dirty", f"a clean tree is required, and these are not committed: {some(dirt)}", halts=True
    )
