"""Driving a CLI that takes its prompt on standard input, and prints a JSON event per line."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from treadle.agents import failures
from treadle.agents.base import Activity, AgentError, Emit, Reply, Request
from treadle.process.output import Lines, Text, last_lines
from treadle.process.pool import Job

#: How long an agent may live on after its final event.
LINGER_SECONDS = 5

#: What the agents' tools call the file that they work on.
PATH_KEYS = ("file_path", "filePath", "filepath", "fileName", "path", "TargetFile")

Json = dict[str, Any]


def as_task(prompt: str) -> str:
    """A prompt that will not run as a slash command."""
    return f"Your task:\n\n{prompt}" if prompt.lstrip().startswith("/") else prompt


def action(tool: str | None, arguments: object) -> str:
    """A tool call, in a line."""
    given = arguments if isinstance(arguments, dict) else {}
    if command := given.get("command") or given.get("cmd") or given.get("CommandLine"):
        return f"$ {command}"
    subject = next((given[key] for key in (*PATH_KEYS, "pattern", "url", "query") if key in given), "")
    return f"{tool or ''} {subject}".strip()


async def converse(
    argv: list[str],
    stdin: str,
    request: Request,
    emit: Emit,
    read: Callable[[Json], Reply | None],
    at_exit: Callable[[], Reply | None] = lambda: None,
) -> Reply:
    """`read` sees every event, and returns the reply at the final one. With no such event, `at_exit` does."""
    reply: Reply | None = None
    said = Text(head=0, tail=1 << 14)  # all that is not an event
    linger = asyncio.timeout(None)
    running = True

    def line(data: bytes) -> None:
        nonlocal reply
        text = data.decode(errors="replace")
        try:
            event = json.loads(text)
        except (ValueError, RecursionError):
            said(data + b"\n")
            return
        ending = None
        # An event may be of a shape that we do not know.
        with suppress(LookupError, TypeError, AttributeError, ValueError, OverflowError):
            ending = read(event)
        reply = ending or reply
        if ending and running and not linger.expired():
            linger.reschedule(asyncio.get_running_loop().time() + LINGER_SECONDS)

    def chunk(data: bytes) -> None:
        emit(Activity())
        lines(data)

    def complaint(data: bytes) -> None:
        said(data)
        emit(Activity(data[-4000:].decode(errors="replace"), "stderr", logged=True))

    lines = Lines(line)
    job = Job(argv, request.cwd, request.env, stdin.encode(errors="replace"))
    status = 0
    with request.raw_log.output(chunk) as out, request.log.output(complaint) as err:
        try:
            async with linger:
                status = await request.pool.stream(job, out, err)
        except TimeoutError:
            request.log.note(f"[treadle: the agent was ended, {LINGER_SECONDS} s after its final event]")
        finally:
            running = False
    lines.close()
    reply = reply or at_exit()
    if reply and (reply.error or not status):
        return replace(reply, error=reply.error or failures.signed_out(reply.message))
    ending = f"{argv[0]} exited with status {status}{'' if reply else ' and no result'}"
    return replace(reply or Reply(), error=last_words(ending, said, request))


def last_words(ending: str, said: Text, request: Request) -> AgentError:
    """Why a program ended without an answer, going by what else it printed."""
    words = last_lines(said.result(), 10)
    if words:
        request.log.note(words)
    problem = failures.error(failures.kind_of(words), f"{ending}: {words}" if words else ending)
    return failures.signed_out(words) or problem
