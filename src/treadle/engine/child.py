"""A child run, as the agent of its boss's step: start it, wait for it, and take in its work."""

import asyncio
import json
import os
from pathlib import Path

from treadle.agents import failures
from treadle.agents.base import Activity, Agent, Emit, Reply, Request, Spent, Started
from treadle.agents.shell import TRAITS
from treadle.engine import pulls
from treadle.engine.homecoming import Homecoming
from treadle.engine.land_gate import Unlanded
from treadle.engine.run import Run
from treadle.git import remote
from treadle.journal import flows, home, queries
from treadle.journal.recorder import Recorder
from treadle.journal.records import RunStatus
from treadle.plan.errors import Refused, Trouble
from treadle.process import locks
from treadle.process.daemon import start_runner

_POLL_SECONDS = 0.2


class ChildRun(Agent):
    TRAITS = TRAITS

    def __init__(self, boss: Run, pipeline: str) -> None:
        self._boss, self._pipeline, self._db = boss, pipeline, boss.journal.db

    async def run(self, request: Request, emit: Emit) -> Reply:
        child = self._id(request.step)
        emit(Started(child))
        try:
            status = await self._see_out(child, request, emit)
            if status.external_outcome != "abandoned":
                if status.state != "passed" and not status.external_outcome:
                    return Reply(_halt(status, status.bail_detail or status.reason))
                await self._take_in(status)
        except (Unlanded, Refused) as error:
            return Reply(_halt(status, str(error)))
        except Trouble as trouble:
            return Reply(error=failures.error("child", str(trouble)))
        outcome = {"landed": "landed-externally", None: "landed"}.get(status.external_outcome, "abandoned")
        self._boss.journal.step(request.step, outcome=outcome)
        self._boss.journal.event("step.child", f"{child}: {outcome}", request.step)
        with (self._boss.artifacts.folder / "children.md").open("a") as history:
            why = f" ({status.bail_detail})" * (outcome == "abandoned")
            history.write(f"- {status.description or child}: {outcome}{why}\n")
        return Reply("0")

    def _id(self, step: str) -> str:
        """It is in the journal before the child starts, so no kill can start a second one."""
        journal = self._boss.journal
        if not (child := flows.mark(self._db, journal.id, step).get("child")):
            number = flows.mark(self._db, journal.id, "").get("children", 0) + 1
            with journal.together(durable=True):
                journal.mark("", children=number)
                journal.mark(step, child=(child := f"{journal.id}-{number}"))
        return str(child)

    async def _see_out(self, child: str, request: Request, emit: Emit) -> RunStatus:
        counted, stage = queries.conversation_totals(self._db, child), None
        status = queries.run(self._db, child) if queries.run_row(self._db, child) else None
        cut = status and status.state in ("stopped", "interrupted") and not status.external_outcome
        starting = asyncio.ensure_future(
            self._start(child, request) if not status or cut else asyncio.sleep(0)
        )
        try:
            await asyncio.shield(starting)
            while True:
                status = queries.run(self._db, child)
                if status.stage != stage or not status.live:
                    emit(Activity(f"{child}: {(stage := status.stage)}", "output"))
                    emit(Spent(status.usage.minus(counted), status.usage))
                if not status.live:
                    return status
                await asyncio.sleep(_POLL_SECONDS)
        except asyncio.CancelledError:
            await asyncio.wait([starting])
            home.ring(child, b"!")
            await asyncio.to_thread(locks.is_held, home.live_lock(child), wait=True)
            raise

    async def _start(self, child: str, request: Request) -> None:
        boss = self._boss
        assert boss.plan.flow
        row, used, budget = (
            queries.run_row(self._db, boss.id),
            queries.run_usage(self._db, boss.id),
            boss.plan.budget,
        )
        options = json.loads(boss.secrets.unmask(row["options"], in_json=True)) | {"repo": boss.plan.root}
        left = {
            "max_tokens": budget.max_tokens and max(1, budget.max_tokens - (used.tokens or 0)),
            "max_cost": budget.max_cost and f"{max(0.01, budget.max_cost - (used.cost_usd or 0)):.2f}",
            "max_time": budget.max_time and f"{max(1, boss.meter.seconds_left):.0f}s",
        }
        asked: dict[str, object] = {"plan": None, "run": child, "options": {"repo": boss.plan.root}}
        if not queries.run_row(self._db, child):
            base = self._base() if boss.plan.flow.fetches else await boss.place.main.resolve("HEAD")
            inputs = dict(given.partition("=")[::2] for given in request.spec.args)
            options |= {key: value for key, value in left.items() if value}
            options |= {"id": child, "parent": boss.id, "base_ref": base, "inputs": inputs}
            asked = {"plan": [self._pipeline], "run": None, "options": options}
        reply = await asyncio.to_thread(start_runner, json.dumps(asked, default=os.fspath).encode())
        if "run" not in (said := json.loads(reply or "{}")):
            why = "; ".join(problem[0] for problem in said.get("problems", ())) or said.get("crash")
            raise Trouble(f"the child run {child} could not start: {why}")

    def _base(self) -> str:
        return str(flows.mark(self._db, self._boss.id, "")["base_ref"])

    async def _take_in(self, child: RunStatus) -> None:
        """Land it, unless a person has, and bring the boss's worktree up to date. It can be repeated."""
        boss, repo = self._boss, self._boss.place.main
        assert boss.plan.flow
        its = Homecoming(
            Recorder(self._db, child.id, boss.secrets, None), boss.place.origin, boss.plan.furnishing
        )
        tip = None if child.external_outcome else await repo.resolve(f"refs/heads/{its.branch}")
        opened = flows.pull_requests(self._db, child.id)
        if tip:
            await its.refuse_loose_work()
            if opened and (pull := await pulls.merge(repo, opened[-1], tip))["state"] != "MERGED":
                raise Unlanded(f"{pull['url']} was closed without a merge")
        work = tip if tip and not opened else self._base()
        if work != tip and boss.plan.flow.fetches:
            work = await remote.fetch(repo, f"refs/heads/{work}")
        try:
            await remote.talk(repo, "merge", "--quiet", "--no-edit", "--ff", work)
        except Trouble:
            await repo.run("merge", "--abort")
            raise
        if tip:
            await its.leave(f"in its boss {boss.id}")
            its.journal.run(closed=True)

    def tidy(self, cwd: Path, root: Path) -> None:
        """It leaves nothing here."""


def _halt(child: RunStatus, why: str | None) -> str:
    cause = " ".join(f"the child run {child.id} has not landed: {why}".split())
    again = f"treadle resume {child.id}" if child.state != "waiting" else child.next
    choices = [
        f"to go on with the child: {again}",
        f"if you have landed its work yourself: treadle ack {child.id}",
        f"to plan again without it: treadle skip {child.id}",
    ]
    return (
        f"Failure summary: {cause}\nNext action: choose, and then resume the boss; {'; '.join(choices)}\n"
        f"BAIL: {child.bail_class or 'other'}: {cause}"
    )
