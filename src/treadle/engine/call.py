"""One call of an agent: its timers, what it tells us meanwhile, and what it spends."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from treadle import agents
from treadle.agents import failures
from treadle.agents.base import Activity, AgentError, AgentEvent, Reply, Request, Spent, Stalled, Started
from treadle.engine.bounds import in_scope
from treadle.engine.decide import OUTAGE_PATIENCE
from treadle.engine.work import Work
from treadle.journal import queries
from treadle.plan.model import AgentSpec
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import Log
from treadle.process.pool import CannotStart


class Call:
    """Timers run on the loop's clock, which stands still while the machine sleeps."""

    def __init__(
        self, work: Work, env: Mapping[str, str], writable: list[Path], reviewer: AgentSpec | None = None
    ) -> None:
        """A `reviewer` is called in place of the step's agent. It has no conversation, and is not steered."""
        self.env, self.writable = env, writable
        self.spec, self.reviews = reviewer or work.step.agent, reviewer is not None
        #: What a person has said, if that is why the call ended.
        self.steers: list[str] = []
        self.work, self.step, self.journal = work, work.step, work.run.journal
        self.loop = asyncio.get_running_loop()
        self.timer = asyncio.timeout(None)
        self.deadline = self.loop.time() + (self.step.timeout or float("inf"))
        self.stalled_since: float | None = None
        self.waiting = work.progress.waited
        self.activity = ""
        self.flush: asyncio.TimerHandle | None = None
        self.model: str | None = None
        #: Its row in the journal's calls.
        self.number = 0
        row = queries.attempt_rows(self.journal.db, work.run.id, self.step.id)[-1]
        self.spent_before = Usage(*(row[name] for name in Usage._fields))

    async def run(self, text: str) -> Reply:
        spec, step = self.spec, self.step
        with self.journal.together():
            self.number = self.journal.add_call(
                step.id,
                attempt=self.work.progress.seq,
                purpose="review" if self.reviews else "work",
                agent=replace(spec, model=None).label,
                model=spec.model,
            )
            if not self.reviews:
                self.work.run.steerable[step.id] = self._steer
                if step.escalate:
                    self.journal.step(step.id, agent=spec.name, model=spec.model)
        try:
            async with self.timer:
                self._rearm()
                return await agents.agent(spec).run(self._request(text), self._heard)
        except CannotStart as error:
            return Reply(error=failures.error("cannot_start", str(error)))
        except TimeoutError:
            return Reply(error=None if self.steers else self._expiry())
        finally:
            self.work.run.steerable.pop(step.id, None)
            if self.flush:
                self.flush.cancel()

    def _steer(self, text: str) -> None:
        self.steers.append(text)
        self.work.progress.steers.append(text)
        self.work.save()
        self._rearm()

    def _request(self, text: str) -> Request:
        work, step, progress = self.work, self.step, self.work.progress
        repos = [checkout.repo for checkout in work.home]
        writable = [
            *(repo.root for repo in repos if repo.root != work.cwd),
            *self.spec.writable,
            *self.writable,
        ]
        if step.commit is None:
            writable += dict.fromkeys(folder for repo in repos for folder in (repo.common_dir, repo.git_dir))
        turns = step.script.resume if progress.resumes_turn else step.script.attempts[progress.played :]
        conversation = None if self.reviews else progress.conversation
        return Request(
            spec=self.spec,
            step=step.id,
            attempt=progress.number,
            prompt=text,
            cwd=work.cwd,
            repos={
                name: path for name, path in work.run.plan.folders(work.roots).items() if name != "packet"
            },
            writable=tuple(writable),
            env={**step.env, **work.marks, **self.env},
            conversation=conversation,
            totals=queries.conversation_totals(self.journal.db, conversation),
            turn=turns[0] if turns else Turn(),
            pool=work.run.pool,
            log=work.log,
            in_scope=lambda file: in_scope(work, file),
            raw_log=Log(None, work.log.secrets)
            if work.run.plan.detail.events_mode == "off"
            else work.log.beside(".jsonl"),
        )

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
            case Stalled(reason) if self.stalled_since is None:
                self.stalled_since, self.waiting = self.loop.time(), True
                self.work.run.waiting(self.step, f"{reason}, and the agent keeps trying")
            case Activity(text, kind, logged) if text:
                self.journal.tell(f"agent.{kind}", text[:100_000], self.step.id)
                if kind in ("message", "tool", "stderr") and text.strip():
                    if not logged:
                        self.work.log.note(text[:100_000])
                    if kind != "stderr" or self.stalled_since is None:
                        self._working(text.strip()[:300].partition("\n")[0])
        self._rearm()

    def _working(self, activity: str) -> None:
        if self.stalled_since is not None:
            self.deadline += self.loop.time() - self.stalled_since
            self.stalled_since = None
        if self.waiting:
            self.waiting = False
            self.work.run.working(self.step)
        self.activity = activity
        self.flush = self.flush or self.loop.call_later(0.1, self._show_activity)

    def _show_activity(self) -> None:
        self.flush = None
        self.journal.step(self.step.id, activity=self.activity)

    def _rearm(self) -> None:
        if self.timer.expired():
            return
        if self.steers:
            self.timer.reschedule(0)
        elif self.stalled_since is None:
            self.timer.reschedule(min(self.deadline, self.loop.time() + self.step.idle_timeout))
        else:
            self.timer.reschedule(self.stalled_since + OUTAGE_PATIENCE)

    def _expiry(self) -> AgentError:
        if self.stalled_since is not None:
            return AgentError("unreachable", f"no answer for {OUTAGE_PATIENCE // 3600} hours", halts=True)
        if self.timer.when() == self.deadline:
            kind = "transport_timeout" if self.step.timeout_is_retried else "timeout"
            return failures.error(kind, f"the agent was ended at its timeout of {self.step.timeout:g} s")
        return failures.error(
            "transport_timeout", f"the agent was ended, silent for {self.step.idle_timeout:g} s"
        )
