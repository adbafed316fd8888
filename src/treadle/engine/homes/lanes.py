"""The pool of worktrees in which steps run side by side."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from treadle.engine.homes.worktree import Worktree
from treadle.git import worktrees
from treadle.git.repo import Repo
from treadle.journal import home
from treadle.plan.model import Furnishing


def lane_path(run: str, number: int) -> Path:
    return home.worktrees(run) / f"lane-{number}"


class Lanes:
    """A lane belongs to its step until that has passed or been cleared, from one start to the next."""

    def __init__(self, run: str, origin: Repo, furnishing: Furnishing, taken: Iterable[int]) -> None:
        self._run, self._origin, self._furnishing = run, origin, furnishing
        self._taken = set(taken)
        self._free: list[Worktree] = []
        self._registering = asyncio.Lock()

    async def take(self, commit: str) -> Worktree:
        if self._free:
            lane = self._free.pop()
            self._taken.add(lane.number)
        else:
            number = next(number for number in count(1) if number not in self._taken)
            self._taken.add(number)
            lane = await self.reopen(number, commit)
        await lane.move(commit)
        return lane

    async def reopen(self, number: int, commit: str) -> Worktree:
        lane = Worktree(self._origin, lane_path(self._run, number), self._furnishing, number)
        await lane.open(commit, turn=self._registering)
        return lane

    def give_back(self, lane: Worktree) -> None:
        self._taken.discard(lane.number)
        self._free.append(lane)

    async def drop(self, lane: Worktree) -> None:
        await lane.remove()
        self._taken.discard(lane.number)

    async def remove_all_but(self, numbers: Iterable[int]) -> None:
        folder, kept = home.worktrees(self._run), {lane_path(self._run, number) for number in numbers}
        paths = [path for path in folder.glob("lane-*") if path not in kept]
        await asyncio.gather(*(worktrees.remove(self._origin.root, path) for path in paths))
        with suppress(OSError):
            folder.rmdir()
