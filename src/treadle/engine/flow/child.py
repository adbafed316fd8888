"""A child run, as the agent of its boss's step: start it, wait for it, and take in its work."""

import asyncio
import json
import os
from pathlib import Path

from treadle.agents import failures
from treadle.agents.base import Activity, Agent, Emit, Reply, Request, Spent, Started
from treadle.agents.shell import TRAITS
from treadle.engine.after import pulls
from treadle.engine.after.homecoming import Homecoming
from treadle.engine.after.land_gate import Unlanded
from treadle.engine.run import Run
from treadle.engine.start.hold import is_starting
from treadle.formats.load import load_plan
from treadle.git import remote
from treadle.journal import flows, home, queries, statuses
from treadle.journal.recorder import Recorder
from treadle.journal.records import RunStatus
from treadle.plan.errors import Refused, Trouble
from treadle.plan.usage import Usage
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
            if _ran_out(status):
                raise Trouble(f"in the child run {child}, {status.reason}; resume its boss with a larger one")
            if status.external_outcome != "abandoned":
                if status.state != "passed" and not status.external_outcome:
                    return Reply(_halt(status, status.bail_detail or status.reason))
                await self._take_in(status, request.step)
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
        while not queries.run_row(self._db, child) and is_starting(self._boss.plan.root, child):
            await asyncio.sleep(_POLL_SECONDS)  # a boss that was killed has started it
        status = statuses.run(self._db, child) if queries.run_row(self._db, child) else None
        cut = status and status.state in ("stopped", "interrupted") and not status.external_outcome
        due = not status or cut or _ran_out(status)
        starting = asyncio.ensure_future(self._start(child, status, request) if due else asyncio.sleep(0))
        try:
            await asyncio.shield(starting)
            while True:
                status = statuses.run(self._db, child)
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

    async def _start(self, child: str, earlier: RunStatus | None, request: Request) -> None:
        boss = self._boss
        options = self._allowance(earlier)
        if not earlier:
            inherited = boss.secrets.unmask(queries.run_row(self._db, boss.id)["options"], in_json=True)
            inputs = dict(given.partition("=")[::2] for given in request.spec.args)
            options = json.loads(inherited) | options | {"inputs": inputs}
            options |= {
                "base_ref": await self._base_for(options, request.step),
                "id": child,
                "parent": boss.id,
            }
        plan, run = (None, child) if earlier else ([self._pipeline], None)
        asked = {"plan": plan, "run": run, "options": options | {"repo": boss.plan.root}}
        reply = await asyncio.to_thread(start_runner, json.dumps(asked, default=os.fspath).encode())
        if "run" not in (said := json.loads(reply or "{}")):
            why = "; ".join(problem[0] for problem in said.get("problems", ())) or said.get("crash")
            raise Trouble(f"the child run {child} could not start: {why}")

    def _allowance(self, child: RunStatus | None) -> dict[str, object]:
        """What is left of the boss's budgets. A child's own cover all of its starts."""
        boss, budget = self._boss, self._boss.plan.budget
        counted = queries.conversation_totals(self._db, child.id) if child else Usage()
        others = queries.run_usage(self._db, boss.id).minus(counted)
        seconds = boss.meter.seconds_left + (child.elapsed_seconds if child else 0)
        left = {
            "max_tokens": budget.max_tokens and max(1, budget.max_tokens - (others.tokens or 0)),
            "max_cost": budget.max_cost and f"{max(0.01, budget.max_cost - (others.cost_usd or 0)):.2f}",
            "max_time": budget.max_time and f"{max(1, seconds):.0f}s",
        }
        return {key: value for key, value in left.items() if value}

    async def _base_for(self, options: dict[str, object], step: str) -> str | None:
        """A child that works through GitHub starts from origin, and any other from the boss's own commit."""
        boss, repo = self._boss, self._boss.place.main
        flow = load_plan([Path(self._pipeline)], boss.plan.root, options)[0].flow
        boss.journal.mark(step, fetches=bool(flow and flow.fetches))
        if not (flow and flow.fetches):
            return await repo.resolve("HEAD")
        if not await remote.tip(repo, self._base()):
            raise Trouble(f"origin has no branch {self._base()} for the child's pull request; push it")
        return self._base()

    def _base(self) -> str:
        return str(flows.mark(self._db, self._boss.id, "")["base_ref"])

    async def _take_in(self, child: RunStatus, step: str) -> None:
        """Land it, unless a person has, and bring the boss's worktree up to date. It can be repeated."""
        boss, repo = self._boss, self._boss.place.main
        its = Homecoming(
            Recorder(self._db, child.id, boss.secrets, None), boss.place.origin, boss.plan.furnishing
        )
        tip = None if child.external_outcome else await repo.resolve(f"refs/heads/{its.branch}")
        opened = flows.pull_requests(self._db, child.id)
        if tip:
            await its.refuse_loose_work()
        if opened and not child.external_outcome:
            pull = await pulls.merge(repo, opened[-1], tip)
            if pull["state"] != "MERGED":
                raise Unlanded(f"{pull['url']} was closed without a merge")
        work = tip if tip and not opened else self._base()
        if work != tip and (opened or flows.mark(self._db, boss.id, step).get("fetches")):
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


def _ran_out(child: RunStatus) -> bool:
    """Its budgets are its boss's, so that is no bail for a person to decide."""
    return child.state == "failed" and not child.external_outcome and "--max-" in (child.next or "")


def _halt(child: RunStatus, why: str | None) -> str:
    cause = " ".join(f"the child run {child.id} has not landed: {why}".split())
    again = child.next if child.state == "waiting" else f"treadle resume {child.id}"
    if child.state == "passed":
        again = f"treadle resume {child.parent_id}"
    choices = {
        again: "try again, once the cause is mended",
        f"treadle ack {child.id}": "you have landed its work yourself",
        f"treadle skip {child.id}": "give it up, and plan again",
    }
    listed = "".join(f"- {command}  ({meaning})\n" for command, meaning in choices.items())
    return (
        f"Failure summary: {cause}\nNext action: choose one, and then resume the boss\n{listed}"
        f"BAIL: {child.bail_class or 'other'}: {cause}"
    )
