"""One call of an agent: what it is asked, what it tells us meanwhile, and what it spends."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from treadle.agents.base import Activity, AgentEvent, Reply, Request, Spent, Stalled, Started
from treadle.engine.abandon import abandon
from treadle.engine.local import ends_stall, is_worth_showing
from treadle.engine.step.bounds import in_scope
from treadle.engine.step.progress import OpenCall
from treadle.engine.step.work import Work
from treadle.journal import queries
from treadle.plan.agent import AgentSpec
from treadle.plan.digest import digest
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import Log


def request_for(
    work: Work, spec: AgentSpec, text: str, env: Mapping[str, str], writable: list[Path]
) -> Request:
    step, progress = work.step, work.progress
    repos = [checkout.repo for checkout in work.home]
    writable = [*(repo.root for repo in repos if repo.root != work.cwd), *spec.writable, *writable]
    if step.commit is None:
        writable += dict.fromkeys(folder for repo in repos for folder in (repo.common_dir, repo.git_dir))
    turns = step.script.resume if progress.resumes_turn else step.script.attempts[progress.played :]
    return Request(
        spec=spec,
        step=step.id,
        attempt=progress.number,
        prompt=text,
        cwd=work.cwd,
        repos={name: path for name, path in work.run.plan.folders(work.roots).items() if name != "packet"},
        writable=tuple(writable),
        env={**step.env, **work.marks, **env},
        conversation=progress.conversation,
        totals=queries.conversation_totals(work.run.journal.db, progress.conversation),
        turn=turns[0] if turns else Turn(),
        pool=work.run.pool,
        log=work.log,
        in_scope=lambda file: in_scope(work, file),
        raw_log=Log(None, work.log.secrets)
        if work.run.plan.detail.events_mode == "off"
        else work.log.beside(".jsonl"),
    )


def outlasting(work: Work, spec: AgentSpec, review: str = "") -> OpenCall | None:
    """The same call, if an earlier start has left it running on another machine."""
    call = work.progress.call
    fits = call and call.ticket and call.subject == _subject(work, spec, review)
    return call if fits and work.run.executor.is_remote else None


def _subject(work: Work, spec: AgentSpec, review: str) -> str:
    return digest(ascii((work.progress.seq, spec.label, work.step.body, review)).encode())


class Call:
    def __init__(
        self, work: Work, env: Mapping[str, str], writable: list[Path], reviewer: AgentSpec | None = None
    ) -> None:
        """A `reviewer` is called in place of the step's agent. It has no conversation, and is not steered."""
        self.env, self.writable = env, writable
        self.spec, self.reviews = reviewer or work.step.agent, reviewer is not None
        #: What a person has said, if that is why the call ended.
        self.steers: list[str] = []
        self.work, self.step, self.journal = work, work.step, work.run.journal
        self.interruption = asyncio.timeout(None)
        self.stalled = False
        self.waiting = work.progress.waited
        self.activity = ""
        self.flush: asyncio.TimerHandle | None = None
        self.model: str | None = None
        #: Its row in the journal's calls.
        self.number = 0
        self.spent_before = Usage()

    async def run(self, text: str) -> Reply:
        work, step = self.work, self.step
        await self._open(text if self.reviews else "")
        request = request_for(work, self.spec, text, self.env, self.writable)
        if self.reviews:
            request = replace(request, conversation=None, totals=Usage())
        else:
            work.run.steerable[step.id] = self._steer
        try:
            async with self.interruption:
                return await work.run.executor.call(work, request, self._heard)
        except TimeoutError:
            return Reply()
        finally:
            work.run.steerable.pop(step.id, None)
            if self.flush:
                self.flush.cancel()

    async def _open(self, review: str) -> None:
        spec, step, progress = self.spec, self.step, self.work.progress
        run, call = self.work.run, outlasting(self.work, spec, review)
        if not call and (warning := await abandon(run.executor, self.journal, step.id, progress.call)):
            run.warn(step.id, warning)
        row = queries.attempt_rows(self.journal.db, run.id, step.id)[-1]
        self.spent_before = Usage(*(row[name] for name in Usage._fields))
        if call:
            self.number = call.number
            self.spent_before = self.spent_before.minus(queries.call_usage(self.journal.db, call.number))
            return
        with self.journal.together():
            self.number = self.journal.add_call(
                step.id,
                attempt=progress.seq,
                purpose="review" if self.reviews else "work",
                agent=replace(spec, model=None).label,
                model=spec.model,
            )
            if step.escalate and not self.reviews:
                self.journal.step(step.id, agent=spec.name, model=spec.model)
        progress.call = OpenCall(self.number, _subject(self.work, spec, review))

    def _steer(self, text: str) -> None:
        self.steers.append(text)
        self.work.progress.steers.append(text)
        self.work.save()
        if not self.interruption.expired():
            self.interruption.reschedule(0)

    def _heard(self, event: AgentEvent) -> None:
        progress = self.work.progress
        match event:
            case Started(conversation, model):
                if conversation and not self.reviews:
                    progress.conversation = conversation
                    self.work.save()
                if model and model != self.model:
                    if self.model:
                        self.work.run.warn(self.step.id, f"the agent switched from {self.model} to {model}")
                    self.model = model
                    self.journal.call(self.number, model=model)
                    if not self.reviews:
                        self.journal.step(self.step.id, model=model)
                    self.journal.tell("agent.started", model, self.step.id)
            case Spent(usage, totals):
                spent = self.spent_before.plus(usage)._asdict()
                known = (
                    {"conversation": progress.conversation, "totals": totals}
                    if totals and not self.reviews
                    else {}
                )
                with self.journal.together():
                    self.journal.attempt(self.step.id, progress.seq, **spent, **known)
                    self.journal.call(self.number, **usage._asdict())
                self.journal.tell(
                    "agent.usage",
                    " ".join(f"{k}={v}" for k, v in spent.items() if v is not None),
                    self.step.id,
                )
            case Stalled(reason) if not self.stalled:
                self.stalled = self.waiting = True
                self.work.run.waiting(self.step, f"{reason}, and the agent keeps trying")
            case Activity(text, kind) if text:
                self.journal.tell(f"agent.{kind}", text[:100_000], self.step.id)
                if ends_stall(event) if self.stalled else is_worth_showing(event):
                    self._working(text.strip()[:300].partition("\n")[0])

    def _working(self, activity: str) -> None:
        self.stalled = False
        if self.waiting:
            self.waiting = False
            self.work.run.working(self.step)
        self.activity = activity
        self.flush = self.flush or asyncio.get_running_loop().call_later(0.1, self._show_activity)

    def _show_activity(self) -> None:
        self.flush = None
        self.journal.step(self.step.id, activity=self.activity)
