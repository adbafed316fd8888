"""One turn of an API model. pydantic-ai runs the loop; this reports on it, and keeps the conversation."""

import json
import os
import tempfile
from collections.abc import AsyncIterable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, cast

import pydantic_ai
from pydantic_ai import Agent, StructuredDict, Tool, ToolOutput, UsageLimits, messages
from pydantic_ai.exceptions import AgentRunError, UnexpectedModelBehavior, UserError
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings, ThinkingEffort

from treadle.agents import api_models, failures
from treadle.agents.api_tools import Tools
from treadle.agents.base import Activity, Emit, Reply, Request, Spent, Started
from treadle.plan.usage import Usage
from treadle.process.files import replace_file

pydantic_ai.BANNER_ENABLED = False  # the banner also asks a server for the latest version

_INSTRUCTIONS = """\
You are a coding agent, working unattended in {cwd}. Nobody can answer a question, so use your tools and \
your judgement until the task is done. If the repository has an AGENTS.md, read it first. Keep temporary \
files in $TMPDIR. A message with no tool call ends your turn, and is your final answer."""


class Turn:
    def __init__(self, request: Request, emit: Emit, priced: bool) -> None:
        self.request, self.emit, self.priced = request, emit, priced
        self.conversation = request.conversation or os.urandom(8).hex()
        #: Beside the step's log, so that it goes when the run is removed.
        self.file = request.log.path and request.log.path.with_name(f"{self.conversation}.conversation")
        self.usage = Usage()

    async def take(self, model: Model) -> Reply:
        try:
            history = self._recall() if self.request.conversation else []
        except (OSError, ValueError) as error:
            return Reply(error=failures.error("lost_conversation", str(error)))
        with tempfile.TemporaryDirectory(prefix="treadle-", ignore_cleanup_errors=True) as scratch:
            tools = Tools(self.request, self.emit, Path(scratch))
            try:
                message = await self._loop(self._agent(model, tools), history)
            except (AgentRunError, UserError) as error:
                return Reply("", api_models.failure(error), tuple(tools.denied))
        return Reply(message, None, tuple(tools.denied))

    def _agent(self, model: Model, tools: Tools) -> Agent[None, Any]:
        spec = self.request.spec
        settings = ModelSettings(cache=True, timeout=24 * 3600)  # the step's own timers end a silence
        if spec.effort:
            settings["thinking"] = cast(ThinkingEffort, spec.effort)
        instructions = spec.system_prompt or _INSTRUCTIONS.format(cwd=self.request.cwd)
        output: Any = str
        if spec.output_schema:
            output = ToolOutput(StructuredDict(json.loads(spec.output_schema)), name="StructuredOutput")
        return Agent(
            model,
            name="treadle",
            instructions=_sendable(f"{instructions}\n\n{spec.append_system_prompt or ''}".strip()),
            # One at a time, so that no command can swap a link between a path's check and its use.
            tools=[Tool(tool, name=name, sequential=True) for name, tool in tools.offered().items()],
            output_type=output,
            model_settings=settings,
            retries=5,
        )

    async def _loop(self, agent: Agent[None, Any], history: list[messages.ModelMessage]) -> str:
        spec, text = self.request.spec, _sendable(self.request.prompt)
        images: list[messages.UserContent] = [*map(messages.BinaryContent.from_path, spec.images)]
        prompt = [*images, text] if images else text
        limits = UsageLimits(request_limit=spec.max_turns)
        async with agent.iter(prompt, message_history=history, usage_limits=limits) as run:
            async for node in run:
                if Agent.is_model_request_node(node):
                    self._keep([*run.all_messages(), node.request])
                    self.emit(Started(self.conversation))
                    await self._listen(node.stream(run.ctx))
                elif Agent.is_call_tools_node(node):
                    self._report(node.model_response)
                    self._keep(run.all_messages())
        assert run.result
        return json.dumps(run.result.output) if spec.output_schema else str(run.result.output)

    async def _listen(self, stream: AbstractAsyncContextManager[AsyncIterable[object]]) -> None:
        try:
            async with stream as events:
                async for _ in events:
                    self.emit(Activity())
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            # The library trusts the shape of what a server sends.
            raise UnexpectedModelBehavior(f"the server's answer cannot be read: {error!r}") from error

    def _report(self, response: messages.ModelResponse) -> None:
        self.request.raw_log.note(messages.ModelMessagesTypeAdapter.dump_json([response]).decode()[1:-1])
        self.emit(Started(model=response.model_name))
        self.emit(Activity(response.thinking or "", "thinking"))
        self.emit(Activity(response.text or ""))
        if not (used := response.usage).unmeasured_requests:
            cost = float(used.cost) if self.priced and used.cost is not None else None
            counts = used.input_tokens, used.cache_read_tokens, used.output_tokens
            self.usage = self.usage.plus(Usage(*counts, used.output_reasoning_tokens or None, cost))
            self.emit(Spent(self.usage))

    def _keep(self, history: Sequence[messages.ModelMessage]) -> None:
        if self.file:
            text = messages.ModelMessagesTypeAdapter.dump_json(list(history)).decode()
            replace_file(self.file, self.request.log.secrets.mask(text).encode())

    def _recall(self) -> list[messages.ModelMessage]:
        history = messages.ModelMessagesTypeAdapter.validate_json(self.file.read_bytes() if self.file else "")
        # A prompt that was never answered is sent again after each wait, and must not pile up.
        if history and isinstance(last := history[-1], messages.ModelRequest):
            last.parts = [part for part in last.parts if not self._is_this_prompt(part)]
        # A kill leaves tool calls with no result, which no service accepts.
        return messages.repair_messages([message for message in history if message.parts])

    def _is_this_prompt(self, part: messages.ModelRequestPart) -> bool:
        prompt = self.request.log.secrets.mask(self.request.prompt)
        return isinstance(part, messages.UserPromptPart) and prompt in (part.content, *part.content[-1:])


def _sendable(text: str) -> str:
    """A file name that is not UTF-8 cannot be put in JSON."""
    return text.encode(errors="replace").decode()
