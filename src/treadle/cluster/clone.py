"""A worker's own clone of one remote, with its pools of worktrees."""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Self

from treadle.cluster.messages import Ticket
from treadle.engine.homes.lanes import Lanes
from treadle.engine.homes.place import Place
from treadle.engine.homes.worktree import Worktree
from treadle.git import parcels
from treadle.git.checkout import Checkout
from treadle.git.guard import Guard
from treadle.git.repo import Change, Head, Repo
from treadle.journal.home import home
from treadle.plan.digest import digest
from treadle.plan.errors import Trouble
from treadle.plan.model import Furnishing
from treadle.plan.naming import safe_name
from treadle.process.pool import Job, Pool


class Clone:
    def __init__(self, repo: Repo) -> None:
        self.repo, self._guard = repo, Guard(repo)
        self._pools: dict[Furnishing, Lanes] = {}
        #: The commit on which each free worktree was last used.
        self._bases: dict[Worktree, str] = {}

    @classmethod
    async def open(cls, ticket: Ticket, pool: Pool, report: Callable[[str], None]) -> Self:
        root = home() / "clones" / safe_name(ticket.url)
        root.mkdir(parents=True, exist_ok=True)
        if not (root / ".git/config").exists():
            ids = f"--object-format={'sha1' if len(ticket.parcel) == 40 else 'sha256'}"
            if (done := await pool.finish(Job(["git", "init", "--quiet", ids], root))).status:
                raise Trouble(f"git init failed in {root}: {os.fsdecode(done.err).strip()}")
        clone = cls(repo := Repo(root, pool))
        await clone._guard.put_back(report)
        await repo.read_config()
        # A submodule's URL may be relative to the origin's. No commit that is made here reaches a branch.
        wanted = {"remote.origin.url": ticket.url, "user.name": "treadle", "user.email": "treadle@localhost"}
        for key in wanted.keys() - repo.config.keys():
            await repo.git("config", "--", key, wanted[key])
        return clone

    async def receive(self, ticket: Ticket) -> str:
        """Returns the commit that the job starts from."""
        await parcels.receive(self.repo, ticket.url, ticket.parcel, f"{ticket.folder}/order")
        base = await self.repo.git("rev-parse", f"{ticket.parcel}^")
        await self.repo.run("update-ref", "HEAD", base)  # so that the next fetch brings only what is new
        return base

    def place(self, name: str, base: str) -> Place:
        """As a run sees it that calls this repository `name`."""
        place = Place(self.repo.pool, lambda _: None)
        place.origin, place.heads = self.repo, {name: Head(base, "HEAD")}
        place.checkouts, place.guards = {name: Checkout(self.repo)}, {name: self._guard}
        return place

    @asynccontextmanager
    async def lane(self, base: str, furnishing: Furnishing) -> AsyncIterator[Worktree]:
        """A worktree at `base`. It is used again only if the job ends well, and leaves it `is_known`.

        Nor is it after a change of `.gitignore`, which could hide one job's files in the next one's checks.
        """
        if not (lanes := self._pools.get(furnishing)):
            key = digest(ascii((self.repo.root, furnishing)).encode())[:12]
            lanes = self._pools[furnishing] = Lanes(key, self.repo, furnishing, ())
        while True:
            lane = await lanes.take(base)
            if not _ignores_differ(await self.repo.changes(self._bases.pop(lane, base), base)):
                break
            await lanes.drop(lane)
        try:
            yield lane
            if lane.is_known and not _ignores_differ(lane.checkout.now.changes):
                await lane.checkout.show(lane.checkout.base.tree)
                self._bases[lane] = base
        finally:
            lanes.give_back(lane) if lane in self._bases else await lanes.drop(lane)


def _ignores_differ(changes: Iterable[Change]) -> bool:
    return any(os.path.basename(change.path) == ".gitignore" for change in changes)
