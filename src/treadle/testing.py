"""An agent for tests of programs that use treadle."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from treadle.agents import failures
from treadle.agents.base import Activity, Agent, Emit, Reply, Request, Spent, Started
from treadle.agents.traits import BASICS, Traits
from treadle.journal import directives
from treadle.plan.usage import Usage

PASS = "STATUS: PASS\nNEXT_PROMPT_SAFE: yes"


class FakeReply(NamedTuple):
    #: Its final message.
    message: str = PASS
    #: The files that it writes, from its working directory.
    writes: Mapping[str, str] = {}
    #: The class of the error that it ends with, such as `provider_capacity`.
    error: str | None = None
    usage: Usage | None = None
    #: For a step with `agent_control`: `continue`, `repeat`, `finish` or `blocked`.
    directive: str | None = None


class Call(NamedTuple):
    step: str
    attempt: int
    prompt: str
    cwd: Path
    model: str | None
    #: The conversation that it was asked to go on in.
    conversation: str | None


class FakeAgent(Agent):
    """Replays the replies for each step in order, the last one again and again. Text is a final message.

    A step that has no reply raises `KeyError`.
    """

    TRAITS = Traits(BASICS | {"session_resume", "tokens", "cost"}, pretends=True)

    def __init__(self, replies: Mapping[str, str | FakeReply | Sequence[str | FakeReply]]) -> None:
        self.replies = replies
        self.calls: list[Call] = []

    async def run(self, request: Request, emit: Emit) -> Reply:
        step = request.step
        given = self.replies[step]
        script = cast(Sequence[str | FakeReply], [given] if isinstance(given, str | FakeReply) else given)
        one = script[min(sum(call.step == step for call in self.calls), len(script) - 1)]
        reply = FakeReply(one) if isinstance(one, str) else one
        self.calls.append(
            Call(step, request.attempt, request.prompt, request.cwd, request.spec.model, request.conversation)
        )
        emit(Started(request.conversation or f"fake-{len(self.calls)}"))
        for path, text in reply.writes.items():
            (request.cwd / path).parent.mkdir(parents=True, exist_ok=True)
            (request.cwd / path).write_text(text)
        if reply.directive:
            directives.request(request.env, reply.directive, "as scripted")
        if reply.usage:
            emit(Spent(reply.usage))
        emit(Activity(reply.message))
        return Reply(reply.message, failures.error(reply.error, reply.error) if reply.error else None)
