"""Where a run works: the user's checkouts, or a worktree of its own."""

import copy
from collections.abc import Callable

from treadle.engine.homes.worktree import Worktree
from treadle.git.checkout import Checkout
from treadle.git.guard import Guard
from treadle.git.repo import Head, Repo
from treadle.journal import home
from treadle.plan.model import Plan
from treadle.process.pool import Pool


def branch_of(run: str) -> str:
    return f"treadle/{run}"


class Place:
    #: The user's checkout of the plan's first repository.
    origin: Repo

    def __init__(self, pool: Pool, report: Callable[[str], None]) -> None:
        self.pool = pool
        self._report = report
        self.worktree: Worktree | None = None
        #: Whether that is a parallel child's, beside the run's own.
        self.is_aside = False
        self.checkouts: dict[str, Checkout] = {}
        self.guards: dict[str, Guard] = {}
        self.heads: dict[str, Head | None] = {}
        #: What `git status` said at the start, for as long as that is true.
        self.statuses: dict[str, dict[str, str]] = {}

    @property
    def repos(self) -> dict[str, Repo]:
        return {name: checkout.repo for name, checkout in self.checkouts.items()}

    @property
    def main(self) -> Repo:
        return next(iter(self.checkouts.values())).repo

    @property
    def head(self) -> Head:
        """The main repository's, at the start."""
        head = next(iter(self.heads.values()))
        assert head
        return head

    @property
    def ref(self) -> str:
        return self.head.ref

    async def open(self, plan: Plan, *, held: bool) -> None:
        """Unless the checkouts are `held`, a guard's record there may be a live run's."""
        if plan.worktree_of:
            self.origin = await Repo.open(plan.worktree_of, self.pool)
            self.worktree = Worktree(self.origin, plan.root, plan.furnishing)
            await self.worktree.open("HEAD")
            await self._settle(next(iter(plan.repos)), self.worktree.checkout, held)
            return
        for name, root in plan.repos.items():
            await self._settle(name, Checkout(await Repo.open(root, self.pool)), held)
        self.origin = self.main

    async def move_to_worktree(self, plan: Plan, run: str, commit: str | None) -> None:
        self.worktree = Worktree(self.origin, home.worktrees(run) / "tree", plan.furnishing)
        await self.worktree.open(commit or self.head.commit, branch_of(run))
        self.statuses.clear()
        await self._settle(next(iter(plan.repos)), self.worktree.checkout, held=True)

    async def beside(self, worktree: Worktree) -> "Place":
        await worktree.guard.put_back(self._report)
        other = copy.copy(self)
        other.worktree, other.is_aside, other.statuses = worktree, True, {}
        other.checkouts = dict.fromkeys(self.checkouts, worktree.checkout)
        return other

    async def _settle(self, name: str, checkout: Checkout, held: bool) -> None:
        self.checkouts[name], self.guards[name] = checkout, Guard(checkout.repo)
        if held:
            await self.guards[name].put_back(self._report)
        self.heads[name] = await checkout.repo.head()


async def follow_head(place: Place, run: str) -> None:
    """A command may have left the run's branch. That goes where the work is, and its old tip is kept."""
    repo, branch = place.main, f"refs/heads/{branch_of(run)}"
    if not place.is_aside and (head := await repo.head()) and head.ref != branch:
        old = await repo.resolve(branch)
        left = {f"refs/treadle/{run}/_left-{old[:10]}": old} if old and old != head.commit else {}
        await repo.update_refs("treadle: follow HEAD", {branch: head.commit, **left})
