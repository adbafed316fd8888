"""What an agent prints, through its adapter. The first line names the agent. No program is started."""

import asyncio
import logging
import math
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import msgspec
from targets import shapes

import treadle.agents.acp_turn  # noqa: F401  (its adapter would import it too late to be traced)
from treadle.agents.base import Request, Spent
from treadle.plan.agent import AgentSpec
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import Log
from treadle.process.pool import Talk
from treadle.process.secrets import Secrets

NAMES = ["codex", "claude", "gemini", "opencode", "copilot", "amp", "cursor", "antigravity", "acp", "cmd"]
AGENTS = {name: import_module(f"treadle.agents.{name}") for name in NAMES}
SEEDS = [
    f"{path.parent.name}\n".encode() + path.read_bytes()
    for path in sorted(Path(__file__).parents[2].glob("tests/kit/transcripts/*/*.jsonl"))
]
LONGEST = 25_000
logging.getLogger().addHandler(logging.NullHandler())  # the ACP library logs each message that it refuses


class Replay:
    """Stands in for the pool."""

    def __init__(self, output):
        self.output, self.env = output, {}

    async def stream(self, job, out, err):
        for at in range(0, len(self.output), 1000):
            out(self.output[at : at + 1000])
        return 0

    @asynccontextmanager
    async def talk(self, job, err):
        lines, status = iter(self.output.splitlines(keepends=True)), asyncio.Future()
        status.set_result(0)

        async def read(_):
            for _ in range(10):  # until the request that this line answers has been sent
                await asyncio.sleep(0)
            return next(lines, b"")

        yield Talk(Mock(read=read), Mock(), status)


def mutate(data, dice):
    lines = data.split(b"\n")
    at = dice.randrange(len(lines))
    lines[at] = shapes.mutate(lines[at], dice) or lines[at]
    return b"\n".join(lines)


def check(data):
    name, _, output = data.partition(b"\n")
    name = name.decode() if name.decode("latin-1") in AGENTS else "codex"
    log = Log(None, Secrets({"A_KEY": "not-a-real-secret"}))
    request = Request(
        spec=AgentSpec(name, program=name),
        step="a",
        attempt=1,
        prompt="Work.",
        cwd=Path.cwd(),
        repos={},
        writable=(),
        env={},
        conversation=None,
        totals=Usage(),
        turn=Turn(),
        pool=Replay(output),
        log=log,
        raw_log=log,
    )
    events = []
    reply = asyncio.run(AGENTS[name].run(request, events.append))
    for record in (*events, reply):
        # The engine trusts these types, and the journal holds only whole characters and 64-bit numbers.
        msgspec.json.decode(msgspec.json.encode(record), type=type(record))
        numbers = (*record.usage, *(record.totals or ())) if isinstance(record, Spent) else ()
        assert all(
            math.isfinite(number) and 0 <= number < 1 << 62 for number in numbers if number is not None
        )
