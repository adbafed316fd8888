"""Any program as an agent: the prompt is its input, and its output is the final message."""

from pathlib import Path

from treadle.agents import failures, probe
from treadle.agents.base import Activity, Emit, Readiness, Reply, Request
from treadle.agents.traits import Traits
from treadle.plan.model import AgentSpec
from treadle.process.output import Text, last_lines
from treadle.process.pool import Job, Pool

TRAITS = Traits(retried=False, honours=frozenset())


async def check(spec: AgentSpec, root: Path, pool: Pool) -> Readiness:
    return Readiness(probe.command_problems(spec, root, pool))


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
