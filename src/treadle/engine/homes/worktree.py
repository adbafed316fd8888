"""A worktree that is fit to work in: with the checkout's hooks and submodules, `copy` and `setup`."""

import asyncio
import glob
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from treadle.checks.inputs import is_dependency_list
from treadle.checks.site import Result
from treadle.engine.homes.editable import import_folders
from treadle.git import worktrees
from treadle.git.checkout import Checkout
from treadle.git.furnished import forget_furnished, note_furnished
from treadle.git.guard import Guard
from treadle.git.repo import GITLINK, Change, Repo
from treadle.plan.errors import Trouble
from treadle.plan.model import Furnishing
from treadle.process.output import Log, Text, last_lines
from treadle.process.pool import Job


def to_copy(origin: Path, pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, root_dir=origin, recursive=True, include_hidden=True))


class Worktree:
    checkout: Checkout
    guard: Guard

    def __init__(self, origin: Repo, path: Path, furnishing: Furnishing, number: int = 0) -> None:
        """`origin` is the user's checkout. `number` is a lane's, from 1."""
        self.origin, self.path, self.furnishing, self.number = origin, path, furnishing, number
        #: Whether it was made in this start, and whether `checkout` knows what is in it.
        self.is_new = self.is_known = False
        self._set_up_for: str | None = None

    def env(self, own: Mapping[str, str]) -> dict[str, str]:
        """What to add to a program's `own` variables, so that Python imports this worktree's code."""
        if not self._import_folders:
            return {}
        rest = {**self.origin.pool.env, **own}.get("PYTHONPATH")
        return {"PYTHONPATH": os.pathsep.join(filter(None, [*self._import_folders, rest]))}

    @cached_property
    def _import_folders(self) -> list[str]:
        return [str(self.path / folder) for folder in import_folders(self.origin.root, self.origin.pool.env)]

    async def open(self, commit: str, branch: str | None = None, turn: asyncio.Lock | None = None) -> Repo:
        """Make it, at `commit` or on `branch`. If it is there already, it is left as it is."""
        self.is_new = not worktrees.exists(self.path)
        if self.is_new:
            async with turn or asyncio.Lock():
                await worktrees.register(self.origin, self.path, commit, branch)
        repo = Repo(self.path, self.origin.pool)
        repo.config = self.origin.config
        repo.private.mkdir(mode=0o700, exist_ok=True)
        self.checkout, self.guard = Checkout(repo), Guard(repo, shared=False)
        if not self.checkout.real_index.path.exists():
            self.is_new = True
            await self._fill()
        return repo

    async def move(self, commit: str) -> None:
        """Make it a clean checkout of `commit`, detached. Only what differs is written."""
        checkout, repo = self.checkout, self.checkout.repo
        if self.is_known:
            changes = await repo.changes(checkout.base.head, commit)
            if changes:
                await checkout.show(await checkout.with_changes(changes))
            checkout.advance(commit)
            await self.rest_on(commit, changes)
            return
        if not self.is_new:
            await repo.detach(commit)
            await self._fill()
        await checkout.start({})
        self.is_known, self.is_new = True, False
        if checkout.base.head != commit:
            await self.move(commit)

    async def rest_on(self, commit: str, changes: list[Change]) -> None:
        """Tell git what `checkout` knows already: that the base is now `commit`."""
        repo = self.checkout.repo
        await repo.detach(commit)
        await self.checkout.unstage(always=True)
        if any(GITLINK in (change.old.mode, change.new.mode) for change in changes):
            await worktrees.fill_submodules(self.origin.root, repo)

    async def _fill(self) -> None:
        repo, origin = self.checkout.repo, self.origin
        await worktrees.reset(repo)
        await worktrees.fill_submodules(origin.root, repo)
        await worktrees.copy_hooks(origin, repo)
        forget_furnished(repo)
        for pattern in self.furnishing.copy:
            paths = to_copy(origin.root, pattern)
            tracked = await repo.names("--literal-pathspecs", "ls-files", "-z", "--", *paths) if paths else []
            if tracked:  # a folder may hold both kinds
                paths = await origin.names("--literal-pathspecs", "ls-files", "-z", "-o", "--", *paths)
            try:
                await asyncio.to_thread(worktrees.copy, origin.root, self.path, paths)
            except OSError as error:
                raise Trouble(f"copy failed for {pattern!r}: {error}") from error
        await note_furnished(repo, self.checkout.real_index.path)

    async def needs_setup(self) -> bool:
        """At first, and again whenever a list of dependencies has changed."""
        if not self.furnishing.setup or self._set_up_for is None:
            return bool(self.furnishing.setup)
        changes = await self.checkout.repo.changes(self._set_up_for, self.checkout.now.tree)
        return any(is_dependency_list(change.path) for change in changes)

    async def set_up(self, env: Mapping[str, str], log: Log) -> Result | None:
        """The command that failed, if one did. The caller puts back the tracked files that it wrote."""
        for command in self.furnishing.setup:
            log.note(f"--- setup: {command}")
            output = Text(head=0, tail=1 << 16)
            try:
                with log.output(output) as sink:
                    async with asyncio.timeout(self.furnishing.timeout):
                        status = await self.origin.pool.linger(
                            Job(["bash", "-c", command], self.path, env), sink
                        )
                ending = f"exit {status}" if status else None
            except TimeoutError:
                ending = f"timed out after {self.furnishing.timeout:g} s"
            if ending:
                return Result(
                    f"setup: {command}", False, last_lines(f"{output.result().rstrip()}\n[{ending}]")
                )
        self._set_up_for = self.checkout.now.tree
        return None

    async def remove(self) -> None:
        await worktrees.remove(self.origin.root, self.path)
