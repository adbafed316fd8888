"""One call of a step's agent: its timers, its log, its spend, and the reading of its report."""

import asyncio
import time
from itertools import takewhile

from msgspec.structs import replace

from treadle import agents
from treadle.agents import failures
from treadle.agents.base import Activity, AgentError, AgentEvent, Reply, Request, Spent, Stalled, Started
from treadle.checks.report import read_failure_report, read_report, without_echo
from treadle.engine.decide import OUTAGE_PATIENCE
from treadle.engine.progress import Answer
from treadle.engine.prompt import prompt
from treadle.engine.work import Work
from treadle.git.history import agent_mark
from treadle.journal import queries
from treadle.plan.digest import digest
from treadle.plan.model import Step
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import last_lines
from treadle.process.pool import CannotStart

ANSWER_SIZE = 16_000


def asked(step: Step) -> str:
    """Changes when an answer to this step no longer answers it."""
    return digest(step.body.strip().encode())


async def attempt(work: Work) -> None:
    """Call the agent. This takes the step from the phase `rest` to `judge`."""
    step, progress, run = work.step, work.progress, work.run
    if progress.ignored is None:
        progress.ignored = [await files.survey(step.scope.forbidden) for files in work.ignored]
        for files, survey in zip(work.ignored, progress.ignored, strict=True):
            files.copy_aside(survey)
    if progress.agent != step.agent.name:
        progress.conversation = (
            run.conversations.get(step.agent.name) if step.shared and not work.lane else None
        )
    progress.merged, progress.unmerged, progress.overridden = False, [], False
    progress.phase, progress.answer, progress.agent, progress.asked = (
        "agent",
        None,
        step.agent.name,
        asked(step),
    )
    with run.journal.together(durable=True):
        if not progress.open:
            open_attempt(work)
            run.journal.event(
                "attempt.started", f"attempt {progress.number} ({progress.kind}) with {step.agent}", step.id
            )
        work.save()
    text = prompt(step, progress, _reports(work), run.secrets.mask)
    heading = f"=== attempt {progress.number} ({progress.kind}) with {step.agent}, {queries.utc(time.time())}"
    work.log.note(heading)
    work.log.beside(".prompts").note(f"{heading}\n{text}")
    async with work.guarded():
        try:
            reply = await _Call(work).run(text)
            if reply.error and reply.error.kind == "lost_conversation" and progress.conversation:
                run.warn(step.id, "the agent no longer has its conversation, and starts a new one")
                progress.conversation = None
                reply = await _Call(work).run(text)
        finally:
            tidy(work)
    progress.phase, progress.answer = "judge", _read(step, reply, text)
    progress.touched_sources += run.touched_sources()
    work.save(activity=None)


def _reports(work: Work) -> dict[str, str]:
    """The answers that its prompt quotes. A lane has no conversation to learn them from."""
    step, answers = work.step, work.run.answers
    if work.lane and step.needs is not None:
        return {name: answers[name] for name in step.needs if name in answers}
    if not work.lane and not step.quotes_previous:
        return {}
    earlier = takewhile(lambda name: name != step.id, work.run.steps)
    return {name: answers[name] for name in [name for name in earlier if name in answers][-1:]}


def open_attempt(work: Work) -> None:
    work.progress.seq += 1
    work.progress.open = True
    work.run.journal.add_attempt(work.step.id, work.progress.seq, work.progress.kind)


def close_attempt(work: Work, state: str, failure: str | None = None) -> None:
    if work.progress.open:
        work.progress.open = work.progress.waited = False
        work.run.journal.attempt(
            work.step.id, work.progress.seq, state=state, failure=failure, ended_at=time.time()
        )


def tidy(work: Work) -> None:
    if work.progress.agent in agents.NAMES:
        agents.agent(work.progress.agent).tidy(work.cwd, work.home[0].repo.root)


def _read(step: Step, reply: Reply, sent: str) -> Answer:
    message = without_echo(reply.message, sent)
    report, error = read_report(message), reply.error
    bad_news = None if step.report == "gate" and report.closes_gate else report.bad_news
    if error is None and bad_news is None:
        if step.report == "gate" and not report.closes_gate:
            cause = "a capability gate must report STATUS: BLOCKED and NEXT_PROMPT_SAFE: no"
            error = AgentError("gate", cause, final=True)
        elif not message.strip():
            error = failures.error("missing_report", "the agent gave no answer, and so no completion report")
        elif step.report == "required" and not report.passes:
            last = last_lines(message, 1, 200).rpartition("\n")[2]
            cause = f"the agent's completion report is missing or malformed: {report.flaw}, and ends {last!r}"
            error = failures.error("missing_report", cause)
    if error and not agents.agent(step.agent.name).RETRIED:
        error = replace(error, retryable=False)
    text = message.strip()[-ANSWER_SIZE:]
    return Answer(text, error, bad_news, reply.denied, read_failure_report(text))


class _Call:
    """Timers run on the loop's clock, which stands still while the machine sleeps."""

    def __init__(self, work: Work) -> None:
        self.work, self.step, self.journal = work, work.step, work.run.journal
        self.loop = asyncio.get_running_loop()
        self.timer = asyncio.timeout(None)
        self.deadline = self.loop.time() + (self.step.timeout or float("inf"))
        self.stalled_since: float | None = None
        self.waiting = work.progress.waited
        self.activity = ""
        self.flush: asyncio.TimerHandle | None = None
        self.model: str | None = None
        row = queries.attempt_rows(self.journal.db, work.run.id, self.step.id)[-1]
        self.spent_before = Usage(*(row[name] for name in Usage._fields))

    async def run(self, text: str) -> Reply:
        try:
            async with self.timer:
                self._rearm()
                return await agents.agent(self.step.agent.name).run(self._request(text), self._heard)
        except CannotStart as error:
            return Reply(error=failures.error("cannot_start", str(error)))
        except TimeoutError:
            return Reply(error=self._expiry())
        finally:
            if self.flush:
                self.flush.cancel()

    def _request(self, text: str) -> Request:
        work, step, progress = self.work, self.step, self.work.progress
        repos = [checkout.repo for checkout in work.home]
        writable = [repo.root for repo in repos if repo.root != work.cwd]
        if step.commit is None:
            writable += dict.fromkeys(folder for repo in repos for folder in (repo.common_dir, repo.git_dir))
        resumed = progress.kind == "resume" and progress.history and progress.history[-1].action == "resume"
        turns = step.script.resume if resumed else step.script.attempts[progress.played :]
        return Request(
            spec=step.agent,
            prompt=text,
            cwd=work.cwd,
            repos=work.roots,
            writable=tuple(writable),
            env=step.env | work.marks | {"GIT_REFLOG_ACTION": agent_mark(work.run.id)},
            conversation=progress.conversation,
            totals=queries.conversation_totals(self.journal.db, progress.conversation),
            turn=turns[0] if turns else Turn(),
            pool=work.run.pool,
            log=work.log,
        )

    def _heard(self, event: AgentEvent) -> None:
        progress = self.work.progress
        match event:
            case Started(conversation, model):
                if conversation:
                    progress.conversation = conversation
                    self.work.save()
                if model and model != self.model:
                    if self.model:
                        self.work.run.warn(self.step.id, f"the agent switched from {self.model} to {model}")
                    self.model = model
                    self.journal.step(self.step.id, model=model)
            case Spent(usage, totals):
                spent = self.spent_before.plus(usage)._asdict()
                known = {"conversation": progress.conversation, "totals": totals} if totals else {}
                self.journal.attempt(self.step.id, progress.seq, **spent, **known)
            case Stalled(reason) if self.stalled_since is None:
                self.stalled_since, self.waiting = self.loop.time(), True
                self.work.run.waiting(self.step, f"{reason}, and the agent keeps trying")
            case Activity(text, logged) if text.strip():
                if not logged:
                    self.work.log.note(text[:100_000])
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
        if self.stalled_since is None:
            self.timer.reschedule(min(self.deadline, self.loop.time() + self.step.idle_timeout))
        else:
            self.timer.reschedule(self.stalled_since + OUTAGE_PATIENCE)

    def _expiry(self) -> AgentError:
        if self.stalled_since is not None:
            return AgentError("unreachable", f"no answer for {OUTAGE_PATIENCE // 3600} hours", halts=True)
        if self.timer.when() == self.deadline:
            return AgentError("timeout", f"the agent was ended at its timeout of {self.step.timeout:g} s")
        return failures.error(
            "transport_timeout", f"the agent was ended, silent for {self.step.idle_timeout:g} s"
        )
