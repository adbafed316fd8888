"""A module of this package, as an `Agent`. It has `TRAITS` and `run`, and may have `check` and `tidy`."""

from importlib import import_module
from pathlib import Path

from treadle.agents import probe
from treadle.agents.base import Agent, Emit, Readiness, Reply, Request
from treadle.plan.agent import AgentSpec
from treadle.process.pool import Pool


class Adapter(Agent):
    def __init__(self, name: str) -> None:
        self._module = import_module(f"treadle.agents.{name}")
        self.TRAITS = self._module.TRAITS

    async def check(self, spec: AgentSpec, root: Path, pool: Pool) -> Readiness:
        """The module's own `check` adds to what its traits have shown."""
        found = Readiness(await probe.lacks(spec, self.TRAITS, pool) if self.TRAITS.program else [])
        if hasattr(self._module, "check"):
            await self._module.check(spec, root, pool, found)
        return found

    async def run(self, request: Request, emit: Emit) -> Reply:
        reply: Reply = await self._module.run(request, emit)
        return reply

    def tidy(self, cwd: Path, root: Path) -> None:
        if hasattr(self._module, "tidy"):
            self._module.tidy(cwd, root)
