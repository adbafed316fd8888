"""One try at a job, on a worker: the engine's own code, on a worktree of the worker's."""

import asyncio
import os
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import replace
from temporalio import activity

from treadle import agents
from treadle.agents.base import Activity, AgentError, AgentEvent, Reply, Spent, Stalled, Started
from treadle.checks.site import Result
from treadle.cluster import messages
from treadle.cluster.clone import Clone
from treadle.cluster.messages import AgentJob, ChecksJob, Order, Outcome, Pulse, Receipt, Ticket
from treadle.engine.homes.worktree import Worktree
from treadle.engine.local import ends_stall
from treadle.engine.run import Run
from treadle.engine.step import bounds, trial
from treadle.engine.step.call import request_for
from treadle.engine.step.decide import Failure
from treadle.engine.step.judge import setup_failure
from treadle.engine.step.snapshot import snapshot
from treadle.engine.step.take_up import in_lane
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.git import parcels
from treadle.journal.recorder import Recorder
from treadle.journal.records import Event
from treadle.plan.check import Check
from treadle.plan.errors import Trouble
from treadle.plan.model import Furnishing, Plan
from treadle.process.output import Log
from treadle.process.secrets import Secrets

#: What a pulse repeats: this many bytes of the log, and this many things said, each this long.
_LOG_SIZE, _SAID_COUNT, _SAID_SIZE = 16_000, 20, 500


class Undelivered(Trouble):
    """The job was done, and paid for, but its outcome could not be sent."""


class Job:
    def __init__(self, ticket: Ticket, pulse: Pulse, secrets: Secrets, log: Path, db: Connection) -> None:
        """`db` is a journal for this job alone."""
        self._ticket, self._pulse, self._secrets, self._db = ticket, pulse, secrets, db
        self._log = Log(log, secrets)
        self._spent_before = pulse.usage
        self._events: list[tuple[str, str]] = []
        #: Whether its agent has ended, after which nothing should keep the work from being delivered.
        self.is_paid = False
        log.touch()

    def pulse(self) -> Pulse:
        assert self._log.path
        with self._log.path.open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_SIZE))
            return replace(self._pulse, log=file.read(_LOG_SIZE), log_start=start)

    async def run(self, clone: Clone) -> Receipt:
        ticket, repo = self._ticket, clone.repo
        base = await clone.receive(ticket)
        furnishing = messages.load(await self._read(clone, messages.FURNISHING), Furnishing)
        async with clone.lane(base, furnishing) as lane:
            order = messages.load(await self._read(clone, messages.ORDER), Order, lane.path)
            work = self._take_up(order, clone, lane)
            await lane.checkout.show(given := await repo.git("rev-parse", parcels.tree_of(ticket.parcel)))
            work.progress.trees = work.trees
            if isinstance(order.job, AgentJob):
                prompt = os.fsdecode(await parcels.read(repo, ticket.parcel, messages.PROMPT))
                outcome, breach = await self._call(work, order.job, prompt)
            else:
                outcome, breach = await self._check(work, order.job)
            tree = given if breach and breach.code == "secret" else await lane.checkout.stage()
            receipt = await self._deliver(work, base, tree, replace(outcome, events=self._events))
            lane.is_known &= breach is None
            return receipt

    async def _read(self, clone: Clone, name: str) -> str:
        text = (await parcels.read(clone.repo, self._ticket.parcel, name)).decode()
        return self._secrets.unmask(text, in_json=True)

    def _take_up(self, order: Order, clone: Clone, lane: Worktree) -> Work:
        plan = Plan(
            paths=(),
            folder=order.folder,
            repos={order.step.repos[0]: clone.repo.root},
            places=order.places,
            protected=order.protected,
            budget=order.budget,
            steps=(order.step,),
        )
        place = clone.place(order.step.repos[0], lane.checkout.base.head)
        run = Run(plan, Recorder(self._db, order.run, self._secrets, self._noted), place)
        run.env = {"TREADLE_WORKER": self._pulse.worker}
        work = in_lane(run, order.step, lane)
        work.log, work.progress.seq, work.progress.number = self._log, order.seq, order.number
        return work

    async def _call(self, work: Work, job: AgentJob, prompt: str) -> tuple[Outcome, Failure | None]:
        run, step, reply = work.run, work.step, None
        found = await run.executor.examine(replace(run.plan, repos=work.roots), [step], run.place.main)
        if found.problems:
            raise Trouble(str(found.problems[0]))
        for warning in found.warnings:
            run.warn(step.id, str(warning))
        if broken := await trial.furnish(work):
            return _ended_by(setup_failure(broken), Reply())
        request = replace(
            request_for(work, step.agent, prompt, job.env, []),
            conversation=job.conversation,
            totals=job.totals,
            turn=job.turn,
            raw_log=self._log.beside(".jsonl") if job.keeps_events else Log(None, self._secrets),
        )
        await bounds.watch_ignored(work)
        try:
            async with work.guarded():
                reply = await run.executor.call(work, request, self._heard)
                self.is_paid = True
        except asyncio.CancelledError:
            # On a stop or a steer its work so far is wanted. Otherwise, another worker has the job.
            if not ((why := activity.cancellation_details()) and why.cancel_requested):
                raise
            self.is_paid = True
        agents.agent(step.agent).tidy(work.cwd, work.home[0].repo.root)
        if not (breach := await _breach(work)):
            return Outcome(reply=reply), None
        breach = replace(breach, text=f"on {self._pulse.worker}: {breach.text}")
        if not reply:
            run.warn(step.id, breach.text)
        return _ended_by(breach, reply)

    async def _check(self, work: Work, job: ChecksJob) -> tuple[Outcome, Failure | None]:
        checks, trees = [Check.load(check) for check, _ in job.checks], work.trees
        if broken := await trial.furnish(work):
            return Outcome(results=[replace(broken, fault=True)] * len(checks)), setup_failure(broken)
        work.run.red = {check.key: red for check, (_, red) in zip(checks, job.checks, strict=True) if red}
        results = await trial.check(work, checks, old_inputs=job.old_inputs)
        await put_back(work, trees, trial.regenerated(results))
        if work.trees != trees and (leak := await bounds.leak(work)):
            return Outcome(results=[Result(leak.text, False, fault=True)] * len(checks)), leak
        return Outcome(results=results), None

    async def _deliver(self, work: Work, base: str, tree: str, outcome: Outcome) -> Receipt:
        repo = work.home[0].repo
        logs = {messages.LOG: self._log.path, messages.RAW_LOG: self._log.beside(".jsonl").path}
        files: dict[str, str | Path] = {name: path for name, path in logs.items() if path and path.exists()}
        files[messages.OUTCOME] = self._secrets.mask(messages.dump(outcome, [repo.root]))
        parcel = await parcels.pack(repo, base, tree, files)
        ref = f"{self._ticket.folder}/try-{self._pulse.number}-{parcel[:10]}"
        try:
            await parcels.send(repo, self._ticket.url, parcel, ref)
        except Trouble as trouble:
            await repo.update_refs("treadle: keep", {ref: parcel})
            raise Undelivered(f"{trouble}; its work is kept in {repo.common_dir}, under {ref}") from None
        return Receipt(parcel, ref, self.pulse())

    def _noted(self, event: Event) -> None:
        self._events.append((event.type, event.text))

    def _heard(self, event: AgentEvent) -> None:
        pulse, mask = self._pulse, self._secrets.mask
        match event:
            case Started(conversation, model):
                pulse.conversation, pulse.model = conversation or pulse.conversation, model or pulse.model
            case Spent(usage, totals):
                pulse.usage, pulse.totals = self._spent_before.plus(usage), totals or pulse.totals
            case Stalled(reason):
                pulse.stalled = mask(reason)[:_SAID_SIZE]
            case Activity(text) if text:
                pulse.stalled = None if ends_stall(event) else pulse.stalled
                pulse.said = [*pulse.said, replace(event, text=mask(text)[:_SAID_SIZE])][-_SAID_COUNT:]
                pulse.count += 1


async def _breach(work: Work) -> Failure | None:
    """The coordinator looks again, but only here can one see this machine's secrets and ignored files."""
    if moved := await snapshot(work):
        return await bounds.leak(work) or moved
    edits = await bounds.submodule_edits(work)
    return await bounds.breach(work) or next((Failure("scope", edit.check) for edit in edits), None)


def _ended_by(failure: Failure, reply: Reply | None) -> tuple[Outcome, Failure]:
    error = AgentError(failure.code, failure.text, final=True)
    return Outcome(reply=reply and replace(reply, error=error)), failure
