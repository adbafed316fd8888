"""Any agent that speaks the Agent Client Protocol on its standard input and output."""

from pathlib import Path

from treadle.agents import probe
from treadle.agents.base import Emit, Readiness, Reply, Request
from treadle.agents.traits import BASICS, Traits
from treadle.plan.model import AgentSpec
from treadle.process.pool import Pool

#: Its usage is recorded, but agents count it in different ways, so no budget can rest on it.
TRAITS = Traits(
    can=BASICS | {"structured_output", "session_resume", "images"},
    honours=frozenset({"model", "effort", "network"}),
)


async def check(spec: AgentSpec, root: Path, pool: Pool) -> Readiness:
    return Readiness(probe.command_problems(spec, root, pool))


async def run(request: Request, emit: Emit) -> Reply:
    from treadle.agents.acp_turn import take_turn  # the library takes half a second to import

    return await take_turn(request, emit)


def tidy(cwd: Path, root: Path) -> None:
    """What an unknown agent leaves cannot be told from its work."""
