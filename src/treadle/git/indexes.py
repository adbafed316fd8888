"""Index files, ours and git's own.

Git replaces an index by rename, so a hard link to one is a free copy that keeps its timestamps.
Whatever an agent does to the real index cannot reach ours.
"""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path

from treadle.git import hidden
from treadle.git.repo import Entry, Repo
from treadle.plan.errors import Trouble


def link(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    os.link(source, target)


async def edit(repo: Repo, index: Path, entries: Mapping[str, Entry]) -> str:
    """Returns the tree that the index then holds."""
    lines = "".join(f"{entry.mode} {entry.oid}\t{path}\0" for path, entry in entries.items())
    await repo.git("update-index", "-z", "--index-info", stdin=lines, index=index)
    return await repo.git("write-tree", index=index)


class RealIndex:
    def __init__(self, repo: Repo) -> None:
        self.repo, self.path = repo, repo.git_dir / "index"
        self._left_as: tuple[int, int] | None = None

    def lend(self, to: Path) -> None:
        self._left_as = self._stamp()
        to.unlink(missing_ok=True)
        if self.path.exists():
            os.link(self.path, to)

    async def replace(self, index: Path, flags: hidden.Hidden) -> None:
        """Put one of our indexes in its place, with the user's `flags`, taking git's lock as git would."""
        if flags:
            plain, index = index, self.repo.private / "flagged"
            link(plain, index)
            await hidden.set_flags(self.repo, index, flags, on=True)
        lock = self.path.with_name("index.lock")
        for _ in range(50):
            try:
                os.link(index, lock)
                break
            except FileExistsError:  # an editor's `git status` holds it for a moment
                await asyncio.sleep(0.1)
        else:
            raise Trouble(f"{lock} is in the way; if no git command is running there, delete it")
        if self.path.exists() and lock.samefile(self.path):
            lock.unlink()  # a rename onto the same file would do nothing, and leave the lock
        else:
            lock.rename(self.path)
        self._left_as = self._stamp()

    def is_as_left(self) -> bool:
        return self._left_as == self._stamp()

    def distrust(self) -> None:
        self._left_as = None

    def _stamp(self) -> tuple[int, int]:
        status = self.path.stat() if self.path.exists() else None
        return (status.st_ino, status.st_mtime_ns) if status else (0, 0)
