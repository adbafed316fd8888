"""Running checks on any commit, in a worktree that is thrown away afterwards."""

import json
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from sqlite3 import Row

from msgspec.structs import replace

from treadle.checks.bytecode import outdate_bytecode
from treadle.checks.junit import Tests
from treadle.checks.site import Result, Site
from treadle.checks.verify import run_checks
from treadle.engine.homes.worktree import Worktree
from treadle.git import worktrees
from treadle.git.checkout import Checkout
from treadle.git.hooks import has_hook, run_hook
from treadle.git.locate import common_dir
from treadle.git.repo import Change, Repo
from treadle.journal import home, queries
from treadle.plan.check import Check
from treadle.plan.clauses import RepoClean
from treadle.plan.model import Furnishing
from treadle.process import locks
from treadle.process.output import Log
from treadle.process.secrets import Secrets


def places_of(run: Row, root: Path) -> dict[str, Path]:
    """The folders that a recorded run's checks may name. Its checkout may have moved to `root`."""
    plan, repos = Path(run["address"]), queries.repos(run)
    plan = plan if plan.exists() else root / json.loads(run["paths"])[0]
    return {**(repos if len(repos) > 1 else {}), "packet": plan if plan.is_dir() else plan.parent}


class Scratch:
    def __init__(self, worktree: Worktree, secrets: Secrets) -> None:
        self.worktree = worktree
        self._log = Log(None, secrets)
        self._opened = False

    async def check(
        self,
        run: str,
        commit: str,
        checks: Sequence[Check],
        places: Mapping[str, Path],
        red: Mapping[str, Tests],
        undo: Sequence[Change] = (),
    ) -> dict[str, Result]:
        """The result of each distinct check, by its key. The `places` in this repository are moved here."""
        distinct = {check.key: check for check in checks if not isinstance(check.clause, RepoClean)}
        if not distinct:
            return {}
        worktree, origin = self.worktree, self.worktree.origin
        async with self.at(commit) as checkout:
            if broken := await self._set_up(run):
                return {"setup": broken}
            await checkout.revert(undo)
            await outdate_bytecode(worktree.path, checkout.stirred)
            parent = await origin.resolve(f"{commit}^") or commit
            changed = [change.path for change in await origin.changes(parent, commit)]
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
            results = {}
            for key, check in distinct.items():
                here = replace(site, env=self._env(run, check.env))
                [results[key]] = await run_checks([check], here, red, vanished_count=False)
            return results

    async def pre_commit(self, run: str, commit: str) -> Result | None:
        """Show the hook a commit as if it were being made. Raises `Refusal`, or says how setup failed."""
        worktree = self.worktree
        if not has_hook(worktree.origin, "pre-commit"):
            return None
        async with self.at(commit) as checkout:
            if broken := await self._set_up(run):
                return broken
            await checkout.stage()
            await checkout.repo.detach(f"{commit}^")
            try:
                await run_hook(
                    checkout.repo,
                    "pre-commit",
                    index=checkout.staged_index,
                    seconds=worktree.furnishing.timeout,
                )
            finally:
                await checkout.repo.detach(commit)
        return None

    @asynccontextmanager
    async def at(self, commit: str) -> AsyncIterator[Checkout]:
        """What is written meanwhile is put back."""
        if not self._opened:
            await self.worktree.open(commit)
            self._opened = True
        await self.worktree.move(commit)
        checkout = self.worktree.checkout
        try:
            yield checkout
        finally:
            await checkout.revert((await checkout.scan()).changes)

    async def _set_up(self, run: str) -> Result | None:
        worktree, checkout = self.worktree, self.worktree.checkout
        if await worktree.needs_setup():
            if broken := await worktree.set_up(self._env(run, {}), self._log):
                return broken
            await checkout.overlook_new()
            await checkout.revert((await checkout.scan()).changes)
        return None

    def _env(self, run: str, own: Mapping[str, str]) -> dict[str, str]:
        return {"TREADLE_RUN": run, "TREADLE_ATTEMPT": "1", "TREADLE_LANE": "0", **self.worktree.env(own)}


@asynccontextmanager
async def scratch_worktree(origin: Repo, furnishing: Furnishing, secrets: Secrets) -> AsyncIterator[Scratch]:
    home.make_home()
    folder = home.worktrees(f"scratch-{os.urandom(4).hex()}")
    folder.mkdir(mode=0o700, parents=True)
    lock = locks.hold(folder / "lock")
    try:
        yield Scratch(Worktree(origin, folder / "tree", furnishing), secrets)
    finally:
        await remove(folder)
        os.close(lock)


def abandoned(root: Path | None) -> list[Path]:
    """The folders that killed commands have left: those of one repository, or all."""
    trees = home.worktrees("scratch").parent.glob("scratch-*/tree")
    ours = (
        tree
        for tree in trees
        if not root or not worktrees.exists(tree) or common_dir(tree) == common_dir(root)
    )
    return sorted(tree.parent for tree in ours if not locks.is_held(tree.parent / "lock"))


async def remove(folder: Path) -> None:
    if worktrees.exists(tree := folder / "tree"):
        await worktrees.unregister(tree, tree)
    worktrees.remove_folder(folder)
