"""Any program as an agent: the prompt is its input, and its output is the final message."""

import os
import re
import shlex
import shutil
from pathlib import Path

from treadle.agents import failures
from treadle.agents.base import Activity, Emit, Readiness, Reply, Request
from treadle.agents.traits import Traits
from treadle.plan.errors import Problem
from treadle.plan.model import AgentSpec
from treadle.process.output import Text, last_lines
from treadle.process.pool import Job, Pool

TRAITS = Traits(retried=False)

#: Where a command starts with one of these, only the shell knows what will run.
_SHELL_WORDS = (
    r"\w+=.*|.*[$`(){}<>|&;*?~].*|[!.:\[]+|if|for|while|until|case|cd|exec|exit|export|set|read|trap|eval"
)


async def check(spec: AgentSpec, root: Path, pool: Pool) -> Readiness:
    found = Readiness()
    try:
        program = shlex.split(spec.program or "")[0]
    except (ValueError, IndexError):
        return Readiness(
            [Problem(f"cannot read the agent's command {spec.program!r}", "use --agent 'cmd:COMMAND'")]
        )
    path = str(root / program) if os.sep in program else program
    if not re.fullmatch(_SHELL_WORDS, program, re.DOTALL) and not shutil.which(path):
        cause = "is not executable" if os.path.isfile(path) else "was not found"
        found.problems.append(Problem(f"the agent's program {program!r} {cause}"))
    if spec.sandbox == "read-only":
        found.warnings.append(Problem("a cmd: agent has no sandbox, so nothing keeps it read-only"))
    return found


async def run(request: Request, emit: Emit) -> Reply:
    message, complaint = Text(), Text(head=0, tail=1 << 14)

    def shown(to: Text, chunk: bytes) -> None:
        to(chunk)
        text = chunk[-200:].decode(errors="replace").strip().rpartition("\n")[2]
        emit(Activity(text, "message" if to is message else "stderr", logged=True))

    argv = ["/bin/sh", "-c", request.spec.program or ""]
    job = Job(argv, request.cwd, request.env, request.prompt.encode(errors="replace"))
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


def tidy(cwd: Path, root: Path) -> None:
    """It has no machinery of its own."""
