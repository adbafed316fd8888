"""Telling the user's ignored files from a step's new ones, once the step has changed a .gitignore."""

import os
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from treadle.git.repo import ABSENT, Change, Repo

#: The file system's clock lags by a tick.
_TICK = 0.02


class Exposure:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        # On disk, since a resume is too late to ask.
        self._record = repo.private / "ignored-at-start"
        self._is_noted = False

    async def note_ignored(self) -> None:
        """A file that is replaced has nothing left of its age, so its name is written down, once a start."""
        if not self._is_noted:
            args = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
            self._record.write_bytes((await self.repo.run(*args)).out)
            self._is_noted = True

    async def sort(
        self, changes: Sequence[Change], base_index: Path, began: float
    ) -> tuple[list[Change], list[Change]]:
        """Of the added paths that git used to ignore: those that were there before, and the new ones."""
        added = [change for change in changes if change.is_addition]
        if not added or not any(os.path.basename(change.path) == ".gitignore" for change in changes):
            return [], []
        listed = set(os.fsdecode(self._record.read_bytes()).split("\0")) if self._record.exists() else set()
        ignored = await self._ignored_by(base_index, [change.path for change in added])
        deleted = {change.old.oid for change in changes if change.new.mode == ABSENT}
        old, new = list[Change](), list[Change]()
        for change in added:
            file = self.repo.root / change.path
            in_listed = any(f"{folder}/" in listed for folder in PurePosixPath(change.path).parents)
            if change.path in listed:
                old.append(change)
            elif in_listed or change.path in ignored:
                # A file that was moved here is old too, and only a folder that was there can have held it.
                since = _birth(file) if in_listed else file.lstat().st_ctime
                (old if since < began - _TICK and change.new.oid not in deleted else new).append(change)
        return old, new

    async def _ignored_by(self, index: Path, paths: list[str]) -> set[str]:
        """Git reads its rules from a working tree, so the index's are written to an empty one."""
        repo = self.repo
        rules = await repo.git("ls-files", "-z", "--", ":(glob)**/.gitignore", index=index)
        with tempfile.TemporaryDirectory() as folder:
            there = ("-C", folder, f"--git-dir={repo.git_dir}", "--work-tree=.")
            write = ("checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin")
            await repo.git(*there, *write, stdin=rules, index=index)
            asked = "".join(f"./{path}\0" for path in paths)  # a leading colon would be pathspec magic
            done = await repo.run(*there, "check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        return {path.removeprefix("./") for path in os.fsdecode(done.out).split("\0")}


def _birth(file: Path) -> float:
    """When the file was made; where the system does not say, when it last changed."""
    import ctypes

    status = file.lstat()
    # Linux tells only through statx(2), which Python does not wrap.
    here, no_follow, has_birth, birth_offset = -100, 0x100, 0x800, 80
    statx, answer = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(256)
    told = statx and statx(here, os.fsencode(file), no_follow, has_birth, answer) == 0
    if told and struct.unpack_from("I", answer)[0] & has_birth:
        seconds, nanoseconds = struct.unpack_from("qI", answer, birth_offset)
        return float(seconds + nanoseconds / 1e9)
    return float(getattr(status, "st_birthtime", status.st_ctime))
