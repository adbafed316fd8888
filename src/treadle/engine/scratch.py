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
        self, commit: str, checks: Sequence[Check], packet: Path, red: Mapping[str, Tests] = {}
    ) -> list[Result]:
        """Each distinct check runs once. `packet` is the plan's folder."""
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
            names = {origin.root.name, *(check.clause.repo for check in checks if check.clause.repo)} - {
                "packet"
            }
            site = Site(
                cwd=worktree.path,
                repos=dict.fromkeys(names, checkout.repo),
                places={**dict.fromkeys(names, worktree.path), "packet": packet},
                changed=dict.fromkeys(names, changed),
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
