"""Any agent that speaks the Agent Client Protocol on its standard input and output."""

from treadle.agents.base import Emit, Reply, Request
from treadle.agents.cmd import check as check
from treadle.agents.traits import BASICS, Traits

#: Its usage is recorded, but agents count it in different ways, so no budget can rest on it.
TRAITS = Traits(
    can=BASICS | {"structured_output", "session_resume", "images"},
    honours=frozenset({"model", "effort", "network"}),
)


async def run(request: Request, emit: Emit) -> Reply:
    from treadle.agents.acp_turn import take_turn  # the library takes half a second to import

    return await take_turn(request, emit)
