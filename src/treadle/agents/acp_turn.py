"""One turn of an ACP agent: start it, open a session, and send the prompt."""

import asyncio
import base64
import logging
import mimetypes
from contextlib import suppress
from importlib.metadata import version
from typing import Any, cast

import acp
from acp import schema
from acp.core import ClientSideConnection
from pydantic import ValidationError

from treadle.agents import cmd, failures
from treadle.agents.acp_client import Client, Inbox, Wire, usage
from treadle.agents.base import Activity, AgentError, Emit, Reply, Request, Spent, Started
from treadle.agents.jsonl import LINGER_SECONDS, Output, as_task
from treadle.plan.errors import suggest
from treadle.process.pool import Job

# It would print a traceback for each message of a kind that it does not know.
logging.getLogger("acp").addHandler(logging.NullHandler())

#: Long enough for `npx` to fetch an agent.
_HELLO_SECONDS = 180
_STOPS = {
    "max_tokens": "context_full",
    "max_turn_requests": "limit_reached",
    "refusal": "guardrail_blocked",
    "cancelled": "user_cancelled",
}
_CODES = {
    -32000: "provider_auth_claim",
    401: "provider_auth_claim",
    -32003: "usage_limit",
    -32004: "overloaded",
}


class _Unfit(Exception):
    """The agent cannot take this turn. The arguments are a kind of failure, and why."""


async def take_turn(request: Request, emit: Emit) -> Reply:
    client, inbox = Client(request, emit), Inbox()
    output = Output(request, emit, inbox.take)
    with output.sinks() as (out, err):
        async with request.pool.talk(Job(cmd.argv(request), request.cwd, request.env), err) as talk:
            wire = Wire(talk, out, inbox)
            problem, answered = None, False
            with suppress(ConnectionError):
                async with acp.connect_to_agent(cast(acp.Client, client), wire) as agent:
                    problem, answered = await _attempt(agent, client), True
            if wire.usage and client.spent.tokens is None:
                emit(Spent(usage(wire.usage)._replace(cost_usd=client.spent.cost_usd), client.totals))
            await asyncio.wait([talk.status], timeout=LINGER_SECONDS)  # while it saves the session
            if not answered:
                how = f"exited with status {talk.status.result()}" if talk.status.done() else "hung up"
                problem = output.last_words(f"the agent's command {how} and gave no result")
    message = client.speech.pause()
    return Reply(message, problem or failures.signed_out(message), tuple(client.denied))


async def _attempt(agent: ClientSideConnection, client: Client) -> AgentError | None:
    try:
        stop = await _prompt(agent, client)
    except _Unfit as unfit:
        return failures.error(*unfit.args)
    except acp.RequestError as error:
        return failures.told(f"{error} {error.data or ''}", _CODES.get(error.code))
    except ValidationError as error:
        return failures.error("protocol_error", f"the agent's answer is not ACP: {error}")
    return failures.error(_STOPS[stop], f"the agent stopped: {stop}") if stop in _STOPS else None


async def _prompt(agent: ClientSideConnection, client: Client) -> str:
    request = client.request
    us = schema.Implementation(name="treadle", version=version("treadle"))
    try:
        hello = await asyncio.wait_for(agent.initialize(acp.PROTOCOL_VERSION, client_info=us), _HELLO_SECONDS)
    except TimeoutError:
        cause = f"no answer in ACP after {_HELLO_SECONDS} s: does the command lack a flag, such as --acp?"
        raise _Unfit("cannot_start", cause) from None
    if hello.protocol_version != acp.PROTOCOL_VERSION:
        raise _Unfit(
            "cannot_start", f"the agent speaks ACP {hello.protocol_version}, not {acp.PROTOCOL_VERSION}"
        )
    can = hello.agent_capabilities or schema.AgentCapabilities()
    if request.spec.images and not (can.prompt_capabilities and can.prompt_capabilities.image):
        raise _Unfit("cannot_start", "the step has images, and this agent takes none")
    session, options = await _open(agent, can, client)
    await _configure(agent, session, options, client)
    blocks: list[Any] = [schema.TextContentBlock(type="text", text=as_task(request.prompt))]
    for image in request.spec.images:
        data = base64.b64encode(image.read_bytes()).decode()
        kind = mimetypes.guess_type(image)[0] or "image/png"
        blocks.append(schema.ImageContentBlock(type="image", data=data, mime_type=kind))
    client.prompted = True
    return (await agent.prompt(session, blocks)).stop_reason


async def _open(
    agent: ClientSideConnection, can: schema.AgentCapabilities, client: Client
) -> tuple[str, Any]:
    """A session, and the options that it offers."""
    request, extras = client.request, can.session_capabilities or schema.SessionCapabilities()
    place: dict[str, Any] = {"cwd": str(request.cwd), "mcp_servers": []}
    if extras.additional_directories:
        place["additional_directories"] = list(map(str, request.writable))
    reopen = agent.resume_session if extras.resume else agent.load_session if can.load_session else None
    if not request.conversation:
        new = await agent.new_session(**place)
        client.emit(Started(new.session_id if reopen else None))
        return new.session_id, new.config_options
    if not reopen:
        raise _Unfit("lost_conversation", "the agent keeps no conversations")
    try:
        old = await reopen(session_id=request.conversation, **place)
    except acp.RequestError as error:  # if the cause is another, a new session will meet it too
        raise _Unfit("lost_conversation", str(error)) from None
    client.emit(Started(request.conversation))
    return request.conversation, old.config_options


async def _configure(agent: ClientSideConnection, session: str, options: Any, client: Client) -> None:
    spec = client.request.spec
    for category, name, wanted in (("model", "model", spec.model), ("thought_level", "effort", spec.effort)):
        option = next((o for o in options or () if o.category == category and o.type == "select"), None)
        groups = option.options if option else ()
        values = [one.value for group in groups for one in getattr(group, "options", [group])]
        if option and wanted in values:
            options = (await agent.set_config_option(option.id, session, cast(str, wanted))).config_options
        elif wanted and name == "model":
            hint = suggest(wanted, values) if values else "name it in the agent's command"
            raise _Unfit("unknown_model", f"the agent does not offer the model {wanted!r}: {hint}")
        elif wanted:
            client.emit(
                Activity(f"warning: the agent does not offer the effort {wanted!r}, so it is not used")
            )
        if option and name == "model":
            client.emit(Started(model=wanted or option.current_value))
