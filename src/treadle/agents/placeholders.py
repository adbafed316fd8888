"""Removing the empty files and folders that a sandbox makes to mount over, and leaves when cut short."""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from treadle.git.locate import common_dir, git_dir


def places(cwd: Path, root: Path) -> set[Path]:
    """The folders where a sandbox may have put some."""
    between = (folder for folder in cwd.parents if folder.is_relative_to(root))
    return {cwd, *between, root, git_dir(root), common_dir(root)}


def remove_files(paths: Iterable[Path]) -> None:
    """Only those that are empty and read-only, as no file that git checks out is."""
    for path in paths:
        with suppress(OSError):
            status = path.lstat()
            if status.st_size == 0 and status.st_mode == stat.S_IFREG | 0o444:
                path.unlink()


def remove_folders(parent: Path, *names: str) -> None:
    """Only those that are empty."""
    for name in names:
        with suppress(OSError):
            (parent / name).rmdir()
