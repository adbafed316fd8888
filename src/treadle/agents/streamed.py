"""Any program that prints Claude's `stream-json`, as an agent."""

from treadle.agents import claude
from treadle.agents.base import Emit, Reply, Request
from treadle.agents.cmd import check as check, tidy as tidy
from treadle.agents.traits import BASICS, Traits

TRAITS = Traits(BASICS | {"tokens", "cost"}, honours=frozenset())


async def run(request: Request, emit: Emit) -> Reply:
    return await claude.follow(["/bin/sh", "-c", request.spec.program or ""], request.prompt, request, emit)
