"""Any program as an agent: the prompt is its input, and its output is the final message."""

import os
import re
import shlex
from pathlib import Path

from treadle.agents import failures, probe
from treadle.agents.base import Activity, Emit, Readiness, Reply, Request
from treadle.agents.traits import Traits
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem
from treadle.process.output import Text, last_lines
from treadle.process.pool import Job, Pool

TRAITS = Traits(retried=False, honours=frozenset())

#: Where a command starts with one of these, only the shell knows what will run.
_SHELL_WORDS = (
    r"\w+=.*|.*[$`(){}<>|&;*?~].*|[!.:\[]+|if|for|while|until|case|cd|exec|exit|export|set|read|trap|eval"
)


async def check(spec: AgentSpec, root: Path, pool: Pool, found: Readiness) -> None:
    """Whether the shell will find the program that the command starts with."""
    try:
        program = shlex.split(spec.program or "")[0]
    except (ValueError, IndexError):
        cause = f"cannot read the agent's command {spec.program!r}"
        found.problems.append(Problem(cause, f"use --agent '{spec.name}:COMMAND'"))
        return
    path = str(root / program) if os.sep in program else program
    if not probe.which(path, pool) and not re.fullmatch(_SHELL_WORDS, program, re.DOTALL):
        cause = "is not executable" if os.path.isfile(path) else "was not found"
        found.problems.append(Problem(f"the agent's program {program!r} {cause}"))


def argv(request: Request) -> list[str]:
    return ["/bin/sh", "-c", request.spec.program or ""]


async def run(request: Request, emit: Emit) -> Reply:
    message, complaint = Text(), Text(head=0, tail=1 << 14)

    def shown(to: Text, chunk: bytes) -> None:
        to(chunk)
        text = chunk[-200:].decode(errors="replace").strip().rpartition("\n")[2]
        emit(Activity(text, "message" if to is message else "stderr", logged=True))

    job = Job(argv(request), request.cwd, request.env, request.prompt.encode(errors="replace"))
    with (
        request.log.output(lambda chunk: shown(message, chunk)) as out,
        request.log.output(lambda chunk: shown(complaint, chunk)) as err,
    ):
        status = await request.pool.stream(job, out, err)
    text, words = message.result(), last_lines(complaint.result(), 5)
    problem = failures.signed_out(text if text.strip() else words)
    if status and not problem:
        ending = f"the agent's command exited with status {status}"
        words = words or last_lines(text, 1)
        problem = failures.error("command_failed", f"{ending}: {words}" if words else ending)
    return Reply(text, problem)
