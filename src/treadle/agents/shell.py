"""A command step, as an agent: `program` is a bash script, and its final message is its exit status."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from treadle.agents import failures
from treadle.agents.base import Activity, Emit, Reply, Request
from treadle.agents.traits import BASICS, Traits
from treadle.plan.agent import AgentSpec
from treadle.process.output import MIB, Ends, Log, Text, last_lines
from treadle.process.pool import Job, Pool

# It spends nothing, so any budget can be kept.
TRAITS = Traits(BASICS | {"tokens", "cost"}, retried=False)


async def run(request: Request, emit: Emit) -> Reply:
    def show(text: str) -> None:
        emit(Activity(text, "output", logged=True))

    return await execute(request.spec, request.cwd, request.env, request.pool, request.log, show)


async def execute(
    spec: AgentSpec, cwd: Path, env: Mapping[str, str], pool: Pool, log: Log, show: Callable[[str], object]
) -> Reply:
    """`show` gets its output as it comes, in whole lines, up to as much as a log keeps, and then its end."""
    tail, unshown = Text(head=0, tail=1 << 14), bytearray()

    def in_lines(chunk: bytes) -> None:
        unshown.extend(chunk)
        count = unshown.rfind(b"\n") + 1 if len(unshown) < 1 << 16 else len(unshown)
        show(unshown[:count].decode(errors="replace"))
        del unshown[:count]

    shown = Ends(in_lines, head=16 * MIB, tail=1 << 14)

    def heard(chunk: bytes) -> None:
        transcript(chunk)
        tail(chunk)
        shown(chunk)
        show("")  # it is not silent, even where its output is cut

    if spec.transcript:
        spec.transcript.unlink(missing_ok=True)
        spec.transcript.touch()
    job = Job(
        ["bash", "-c", spec.program or ""], cwd, env, b"".join(os.fsencode(v) + b"\0" for v in spec.args)
    )
    with Log(spec.transcript, log.secrets).output() as transcript, log.output(heard) as out:
        status = await pool.stream(job, out)
    shown.close()
    show(unshown.decode(errors="replace"))
    ending = f"exit {status}: {last_lines(tail.result(), 5)}".removesuffix(": ")
    return Reply(str(status), failures.error("command_failed", ending) if status else None)
