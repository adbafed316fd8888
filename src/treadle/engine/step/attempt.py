"""One attempt at a step: the prompt goes to its agent, and the reply is read."""

import time
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from treadle import agents
from treadle.agents import failures
from treadle.agents.base import AgentError, Reply
from treadle.checks.report import read_failure_report, read_report, without_echo
from treadle.engine.flow import outputs
from treadle.engine.step import bounds, control, ticks
from treadle.engine.step.call import Call
from treadle.engine.step.progress import Answer
from treadle.engine.step.prompt import prompt, steer_prompt
from treadle.engine.step.work import Work
from treadle.journal import queries
from treadle.journal.directives import BadDirective
from treadle.plan.agent import AgentSpec
from treadle.plan.digest import digest
from treadle.plan.model import Step
from treadle.process.output import last_lines

ANSWER_SIZE = 16_000


def asked(step: Step) -> str:
    """Changes when an answer to this step no longer answers it."""
    return digest(step.body.strip().encode())


async def attempt(work: Work) -> None:
    """Call the agent. This takes the step from the phase `rest` to `judge`."""
    step, progress, run = work.step, work.progress, work.run
    await bounds.watch_ignored(work)
    if progress.agent != step.agent.name:
        progress.conversation = (
            run.conversations.get(step.agent.name)
            if step.shared and not work.lane and progress.iteration == 1
            else None
        )
    progress.merged, progress.unmerged, progress.overridden = False, [], False
    progress.unaided = False
    progress.phase, progress.answer, progress.agent, progress.asked = (
        "agent",
        None,
        step.agent.name,
        asked(step),
    )
    with run.journal.together(durable=True):
        if not progress.open:
            open_attempt(work)
            if not step.is_command:
                text = f"attempt {progress.number} ({progress.kind}) with {step.agent}"
                run.journal.event("attempt.started", text, step.id)
        work.save()
    grant = control.grant(work)
    env = {**grant.env, "PATH": control.path_with_commands(work)} if grant else {}
    async with ticks.guarded(work), work.guarded():
        reply, text = await _converse(work, env, [grant.folder] if grant else [])
    outputs.share_stream(work)
    answer = outputs.read_exit(work, _read(step, reply, text))
    try:
        answer = replace(answer, directive=grant.close() if grant else None)
    except BadDirective as error:
        answer = replace(answer, error=AgentError("invalid_request", str(error), final=True))
    progress.phase, progress.answer = "judge", answer
    progress.touched_sources += run.touched_sources()
    work.save(activity=None)


async def _converse(work: Work, env: dict[str, str], writable: list[Path]) -> tuple[Reply, str]:
    """The agent's reply, and the prompt that it answers. A steer or a lost conversation costs no attempt."""
    step, progress, run = work.step, work.progress, work.run
    steer = None
    while True:
        text = (
            steer_prompt(step, steer) if steer else prompt(step, progress, _reports(work), run.secrets.mask)
        )
        kind = "steered" if steer else progress.kind
        heading = f"=== attempt {progress.number} ({kind}) with {step.agent}, {queries.utc(time.time())}"
        work.log.note(heading)
        work.log.beside(".prompts").note(f"{heading}\n{text}")
        call = Call(work, env, writable)
        try:
            reply = await call.run(text)
        finally:
            tidy(work)
        if call.steers:  # with no conversation to go on in, the whole prompt carries them
            steer = "\n\n".join(call.steers) if progress.conversation else None
        elif reply.error and reply.error.kind == "lost_conversation" and progress.conversation:
            run.warn(step.id, "the agent no longer has its conversation, and starts a new one")
            progress.conversation = steer = None
        else:
            return _confirmed(work, reply, call.model), text


def _confirmed(work: Work, reply: Reply, model: str | None) -> Reply:
    spec = work.step.agent
    if reply.error or spec.confirm == "off" or not spec.model or model in (None, spec.model):
        return reply
    cause = f"{spec.model} was asked for, but {spec.name} ran {model}"
    if spec.confirm == "require":
        return replace(reply, error=AgentError("cli_confirmation_mismatch", cause, final=True))
    work.run.warn(work.step.id, cause)
    return reply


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
    if work.lane:
        work.run.journal.attempt(work.step.id, work.progress.seq, lane=work.lane.number)


def close_attempt(work: Work, state: str, failure: str | None = None) -> None:
    if work.progress.open:
        work.progress.open = work.progress.waited = False
        work.run.journal.attempt(
            work.step.id, work.progress.seq, state=state, failure=failure, ended_at=time.time()
        )


def tidy(work: Work) -> None:
    if work.progress.agent in agents.NAMES:
        agents.agent(AgentSpec(work.progress.agent)).tidy(work.cwd, work.home[0].repo.root)


def _read(step: Step, reply: Reply, sent: str) -> Answer:
    message = without_echo(reply.message, sent)
    report, error = read_report(message), reply.error
    bad_news = None if step.report == "gate" and report.closes_gate else report.bad_news
    if error is None and bad_news is None:
        if step.report == "gate" and not report.closes_gate:
            cause = "a capability gate must report STATUS: BLOCKED and NEXT_PROMPT_SAFE: no"
            error = AgentError("gate", cause, final=True)
        elif not message.strip() and step.report != "none":
            error = failures.error("missing_report", "the agent gave no answer, and so no completion report")
        elif step.report == "required" and not report.passes:
            last = last_lines(message, 1, 200).rpartition("\n")[2]
            cause = f"the agent's completion report is missing or malformed: {report.flaw}, and ends {last!r}"
            error = failures.error("missing_report", cause)
    if error and not agents.agent(step.agent).TRAITS.retried:
        error = replace(error, retryable=False)
    text = message.strip()[-ANSWER_SIZE:]
    return Answer(text, error, bad_news, reply.denied, read_failure_report(text))
