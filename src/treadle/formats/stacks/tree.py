"""A project's own files, in a repository or an unpacked archive."""

import os
import tempfile
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from posixpath import basename, dirname, join

from treadle.checks.patterns import matcher
from treadle.git.ignore import CACHES
from treadle.git.locate import find_root
from treadle.process import outside

#: Folders of other people's code, or of what a build made.
_NOT_OURS = CACHES | {".git", ".pc", ".terraform", "_build", "deps", "site-packages", "third_party", "vendor"}
_MAX_BYTES = 1 << 18


class Tree:
    """Paths start at the root, which is the folder ""."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[str] = []
        self.ignored: list[str] = []
        self.text = cache(self._text)
        self._names: dict[str, list[str]] = {}
        self._walk("", _ignored(root))

    def _walk(self, folder: str, ignored: set[str]) -> None:
        _, folders, names = next(os.walk(self.root / folder), ("", [], []))
        if folder and {".git", "pyvenv.cfg", "CACHEDIR.TAG"} & {*folders, *names}:
            return
        for name in sorted(filter(str.isprintable, names)):
            if (path := join(folder, name)) in ignored:
                self.ignored.append(path)
            else:
                self.files.append(path)
                self._names.setdefault(folder, []).append(name)
        for name in sorted(filter(str.isprintable, set(folders) - _NOT_OURS)):
            if f"{(path := join(folder, name))}/" not in ignored and not (self.root / path).is_symlink():
                self._walk(path, ignored)

    @property
    def folders(self) -> list[str]:
        """Those that hold a file, each after its parents."""
        return list(self._names)

    def find(self, folder: str, globs: str) -> list[str]:
        """The files that match globs, which have spaces between them. Only a file's name may be wild."""
        wanted = ((dirname(join(folder, glob)), basename(glob)) for glob in globs.split())
        return [
            join(place, name)
            for place, glob in wanted
            for name in self._names.get(place, ())
            if fnmatchcase(name, glob)
        ]

    def matching(self, patterns: str) -> list[str]:
        """The files that match path patterns, as a plan would write them."""
        return list(filter(matcher(tuple(patterns.split())), self.files))

    def _text(self, path: str) -> str:
        """The start of a file. A link may lead to a private file elsewhere, which reads as empty."""
        file = Path(os.path.realpath(self.root / path))
        if not (file.is_relative_to(self.root) and os.path.isfile(file) and os.access(file, os.R_OK)):
            return ""
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(_MAX_BYTES)


def upwards(folder: str) -> list[str]:
    """A folder and those above it, nearest first."""
    return [folder, *upwards(dirname(folder))] if folder else [""]


def _ignored(root: Path) -> set[str]:
    """What git ignores, by the user's own rules too. A folder that is ignored whole ends with a slash."""
    git = ["git", "-C", str(root), "-c", "core.fsmonitor=false"]
    with tempfile.TemporaryDirectory(prefix="treadle-") as empty:
        if not find_root(root):
            git += ["--git-dir", empty, "--work-tree", str(root)]
            outside.ask([*git, "init", "--template="])
        listed = outside.ask(
            [*git, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
        )
    paths = set(os.fsdecode(listed).split("\0"))
    # Git also lists a folder that is not ignored itself, if all that it holds is.
    return paths - {f"{dirname(path.rstrip('/'))}/" for path in paths}
