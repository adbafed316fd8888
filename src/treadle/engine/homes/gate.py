"""The landing gate: lanes land one at a time, on the tip as it is then."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from treadle.git.repo import Head, Repo
from treadle.plan.errors import Trouble
from treadle.plan.model import Step


class Gate:
    def __init__(self, repo: Repo, ref: str) -> None:
        self.repo, self.ref = repo, ref
        self._priorities: dict[str, int] = {}
        self._left = asyncio.Event()
        self._lock = asyncio.Lock()

    async def tip(self) -> Head:
        head = await self.repo.head()
        if head is None or head.ref != self.ref:
            name = self.ref.removeprefix("refs/heads/")
            raise Trouble(
                f"the branch changed in {self.repo.root}, where the run lands on {name}; switch back"
            )
        return head

    def enter(self, step: Step) -> None:
        if step.priority is not None:
            self._priorities[step.id] = step.priority

    def leave(self, step: Step) -> None:
        self._priorities.pop(step.id, None)
        self._left.set()
        self._left = asyncio.Event()

    def ahead_of(self, step: Step) -> list[str]:
        mine = self._priorities.get(step.id, 0)
        return [name for name, priority in self._priorities.items() if priority < mine]

    @asynccontextmanager
    async def turn(self, step: Step) -> AsyncIterator[None]:
        while self.ahead_of(step):
            await self._left.wait()
        async with self._lock:
            yield
