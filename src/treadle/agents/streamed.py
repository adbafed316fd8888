"""Any program that prints Claude's `stream-json`, as an agent."""

from treadle.agents import claude
from treadle.agents.base import Emit, Reply, Request
from treadle.agents.cmd import argv, check as check
from treadle.agents.traits import BASICS, Traits

TRAITS = Traits(BASICS | {"tokens", "cost"}, honours=frozenset())


async def run(request: Request, emit: Emit) -> Reply:
    return await claude.follow(argv(request), request.prompt, request, emit)
