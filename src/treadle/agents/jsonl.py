"""Driving a CLI that takes its prompt on standard input, and prints a JSON event per line."""

import asyncio
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from treadle.agents import failures, probe
from treadle.agents.argv import flags
from treadle.agents.base import Activity, AgentError, Emit, Reply, Request
from treadle.agents.traits import Traits
from treadle.process.output import Lines, Text, last_lines
from treadle.process.pool import Job, Sink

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
    if line := given.get("command") or given.get("cmd") or given.get("CommandLine"):
        return f"$ {line}"
    subject = next((given[key] for key in (*PATH_KEYS, "pattern", "url", "query") if key in given), "")
    return f"{tool or ''} {subject}".strip()


def tool_result(text: str | None, failed: object = False) -> Activity:
    return Activity(text or "\n", "tool_failed" if failed else "tool_output")


def command(request: Request, traits: Traits, options: Mapping[str, object], *subcommand: str) -> list[str]:
    """The agent's program, with the plan's own arguments last."""
    program = probe.program_of(request.spec, traits, request.pool)
    return [program, *subcommand, *flags(options), *request.spec.args]


class Output:
    """What a program prints. It is masked and logged, and `take` is offered each line that is JSON."""

    def __init__(self, request: Request, emit: Emit, take: Callable[[Any], bool]) -> None:
        self._request, self._emit, self._take = request, emit, take
        self._lines = Lines(self._line)
        self._untaken = Text(head=0, tail=1 << 14)

    @contextmanager
    def sinks(self) -> Iterator[tuple[Sink, Sink]]:
        """For its standard output and its standard error."""
        with self._request.raw_log.output(self._out) as out, self._request.log.output(self._err) as err:
            yield out, err
        self._lines.close()

    def last_words(self, ending: str) -> AgentError:
        """Why it ended without an answer, going by what else it printed."""
        if words := last_lines(self._untaken.result(), 10):
            self._request.log.note(words)
        problem = failures.error(failures.kind_of(words), f"{ending}: {words}" if words else ending)
        return failures.signed_out(words) or problem

    def _out(self, data: bytes) -> None:
        self._emit(Activity())
        self._lines(data)

    def _err(self, data: bytes) -> None:
        self._untaken(data)
        self._emit(Activity(data[-4000:].decode(errors="replace"), "stderr", logged=True))

    def _line(self, data: bytes) -> None:
        with suppress(ValueError, RecursionError):
            if self._take(json.loads(data.decode(errors="replace"))):
                return
        self._untaken(data + b"\n")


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
    linger, running, status = asyncio.timeout(None), True, 0

    def take(event: Json) -> bool:
        nonlocal reply
        # An event may be of a shape that we do not know.
        with suppress(LookupError, TypeError, AttributeError, ValueError, OverflowError):
            if ending := read(event):
                reply = ending
                if running and not linger.expired():
                    linger.reschedule(asyncio.get_running_loop().time() + LINGER_SECONDS)
        return True

    output = Output(request, emit, take)
    job = Job(argv, request.cwd, request.env, stdin.encode(errors="replace"))
    with output.sinks() as sinks:
        try:
            async with linger:
                status = await request.pool.stream(job, *sinks)
        except TimeoutError:
            request.log.note(f"[treadle: the agent was ended, {LINGER_SECONDS} s after its final event]")
        finally:
            running = False
    reply = reply or at_exit()
    if reply and (reply.error or not status):
        return replace(reply, error=reply.error or failures.signed_out(reply.message))
    ending = f"{argv[0]} exited with status {status}{'' if reply else ' and no result'}"
    return replace(reply or Reply(), error=output.last_words(ending))
