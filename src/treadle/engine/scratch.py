"""Running checks on any commit, in a worktree that is thrown away afterwards."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from treadle.checks.bytecode import outdate_bytecode
from treadle.checks.junit import Tests
from treadle.checks.site import Result, Site
from treadle.checks.verify import run_checks
from treadle.engine.worktree import Worktree
from treadle.git import worktrees
from treadle.git.repo import Repo
from treadle.journal import home
from treadle.plan.clauses import RepoClean
from treadle.plan.model import Check, Furnishing
from treadle.process.output import Log
from treadle.process.secrets import Secrets


class Scratch:
    def __init__(self, origin: Repo, furnishing: Furnishing, secrets: Secrets) -> None:
        self.worktree = Worktree(origin, home.worktrees(f"scratch-{os.urandom(4).hex()}"), furnishing)
        self._log = Log(None, secrets)
        self._opened = False

    async def check(
        self, commit: str, checks: Sequence[Check], places: Mapping[str, Path], red: Mapping[str, Tests] = {}
    ) -> list[Result]:
        """Each distinct check runs once. The `places` that are in this repository are moved here."""
        checks = [
            check for check in {c.key: c for c in checks}.values() if not isinstance(check.clause, RepoClean)
        ]
        if not checks:
            return []
        worktree, origin = self.worktree, self.worktree.origin
        if not self._opened:
            home.make_home()
            await worktree.open(commit)
            self._opened = True
        await worktree.move(commit)
        checkout = worktree.checkout
        try:
            if await worktree.needs_setup():
                if broken := await worktree.set_up({}, self._log):
                    return [broken]
                await checkout.overlook_new()
                await checkout.revert((await checkout.scan()).changes)
            await outdate_bytecode(worktree.path, checkout.stirred)
            changed = [change.path for change in await origin.changes(f"{commit}^", commit)]
            # A check may call the repository by the name that its folder had on another machine.
            names = {
                name for check in checks for name in (check.repo, check.clause.repo) if name
            } - places.keys()
            inside = {
                name: path
                for name, path in places.items()
                if path.is_relative_to(origin.root) and name != "packet"
            }
            moved = {name: worktree.path / path.relative_to(origin.root) for name, path in inside.items()}
            moved |= dict.fromkeys(names, worktree.path)
            site = Site(
                repos=dict.fromkeys(moved, checkout.repo),
                places={**places, **moved},
                changed=dict.fromkeys(moved, changed),
                env={},
                pool=origin.pool,
                log=self._log,
            )
            return await run_checks(checks, site, red, vanished_count=False)
        finally:
            await checkout.revert((await checkout.scan()).changes)


@asynccontextmanager
async def scratch_worktree(origin: Repo, furnishing: Furnishing, secrets: Secrets) -> AsyncIterator[Scratch]:
    scratch = Scratch(origin, furnishing, secrets)
    try:
        yield scratch
    finally:
        worktrees.remove(origin.root, scratch.worktree.path)
