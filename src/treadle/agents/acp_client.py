"""Our end of an ACP connection: what the agent sends, and what it asks."""

import asyncio
import json
from collections import deque
from contextlib import suppress
from typing import Any, cast

from acp import schema

from treadle.agents import consent, sound
from treadle.agents.base import Activity, Emit, Request, Spent
from treadle.agents.jsonl import PATH_KEYS, Json, action, tool_result
from treadle.agents.speech import Speech
from treadle.plan.usage import Usage
from treadle.process.pool import Sink, Talk


class Inbox(deque[Json]):
    def take(self, event: object) -> bool:
        if is_message := isinstance(event, dict) and "jsonrpc" in event:
            self.append(cast(Json, event))
        return is_message


class Wire:
    """The library's transport. Its own would neither mask secrets nor bound a line."""

    def __init__(self, talk: Talk, sink: Sink, inbox: Inbox) -> None:
        """What the agent prints goes to `sink`, and from there its messages come to `inbox`."""
        self.talk, self._sink, self._messages = talk, sink, inbox
        #: What the last answer said of usage. The library drops this, which is not in the protocol yet.
        self.usage: Json | None = None

    async def send(self, message: Json) -> None:
        self.talk.writer.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        await asyncio.sleep(0)  # for the last message's handler, so that they do not pile up
        while not self._messages:
            if not (chunk := await self.talk.reader.read(1 << 20)):
                return None
            self._sink(chunk)
        match message := self._messages.popleft():
            case {"result": {"stopReason": _, "usage": dict(used)}}:
                self.usage = used
        return message

    async def close(self) -> None:
        with suppress(OSError):
            self.talk.writer.write_eof()


class Client:
    """It offers no files and no terminal, so the agent uses its own tools."""

    def __init__(self, request: Request, emit: Emit) -> None:
        self.request, self.emit = request, emit
        self.speech, self.denied = Speech(emit), list[str]()
        self.spent, self.totals = Usage(), Usage()
        #: Until the prompt is sent, updates replay a conversation that is being loaded.
        self.prompted = False
        self._message_id: str | None = None
        #: The tool calls under way. An update has only the fields that changed.
        self._calls: dict[str, Json] = {}

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        match update if self.prompted else None:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text), message_id=message_id):
                if message_id != self._message_id:
                    self.speech.pause()
                self._message_id = message_id
                self.speech.add(text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self.emit(Activity(text, "thinking"))
            case schema.UserMessageChunk():
                self.speech.pause()
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._tool(update)
            case schema.UsageUpdate(cost=cost, cumulative_usage=used):
                totals = usage(used.model_dump(by_alias=True)) if used else Usage()
                totals = totals._replace(cost_usd=cost.amount if cost and cost.currency == "USD" else None)
                if totals != Usage():
                    self.spent, self.totals = totals.minus(self.request.totals), totals
                    self.emit(Spent(self.spent, totals))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        call = self._merged(tool_call)
        # Never `allow_always`, after which it would not ask again.
        offered = {option.kind: option.option_id for option in reversed(options)}
        allowed = consent.allows(self.request, call.get("kind"), _paths(call))
        chosen = offered.get("allow_once") if allowed else None
        if chosen is None:
            self.denied.append(_title(call))
            chosen = offered.get("reject_once")
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

    def _merged(self, update: Any) -> Json:
        call = self._calls.setdefault(update.tool_call_id, {})
        call |= update.model_dump(exclude_none=True)
        return call

    def _tool(self, update: Any) -> None:
        if isinstance(update, schema.ToolCallStart):
            self.speech.pause()
        call = self._merged(update)
        if call.get("shown") != (title := _title(call)):  # its arguments may come after its start
            call["shown"] = title
            self.emit(Activity(title, "tool"))
        if update.status in ("completed", "failed"):
            del self._calls[update.tool_call_id]
            output = "\n".join(part.get("content", {}).get("text", "") for part in call.get("content", ()))
            self.emit(tool_result(output, update.status == "failed"))


def _title(call: Json) -> str:
    described = action(None, call.get("raw_input"))
    return described if described.startswith("$") else call.get("title") or described or "a tool"


def _paths(call: Json) -> list[str]:
    given = call.get("raw_input")
    named = [given.get(key) for key in PATH_KEYS] if isinstance(given, dict) else []
    named += [part.get("path") for part in (*call.get("locations", ()), *call.get("content", ()))]
    return [path for path in named if isinstance(path, str)]


def usage(used: Json) -> Usage:
    """Some agents leave the cached tokens out of their input, but not out of their total."""
    used = {key: sound.number(value) for key, value in used.items()}
    total, output = used.get("totalTokens"), used.get("outputTokens")
    taken = total - (output or 0) if total else used.get("inputTokens")
    return Usage(taken, used.get("cachedReadTokens"), output, used.get("thoughtTokens"))
