"""A project's own files, found without starting git."""

import os
import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from posixpath import basename, dirname, join

from treadle.checks.patterns import matcher
from treadle.git.ignore import CACHES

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
        self._walk("", _ignore_rules("", self._text(".git/info/exclude")))

    def _walk(self, folder: str, rules: list[tuple[re.Pattern[str], bool]]) -> None:
        rules = [*_ignore_rules(folder, self._text(join(folder, ".gitignore"))), *rules]
        _, folders, names = next(os.walk(self.root / folder), ("", [], []))
        if folder and {".git", "pyvenv.cfg", "CACHEDIR.TAG"} & {*folders, *names}:
            return

        def is_ignored(path: str) -> bool:
            return next((ignores for rule, ignores in rules if rule.fullmatch(path)), False)

        for name in sorted(names):
            if is_ignored(path := join(folder, name)):
                self.ignored.append(path)
            elif name.isprintable():
                self.files.append(path)
                self._names.setdefault(folder, []).append(name)
        for name in sorted(filter(str.isprintable, set(folders) - _NOT_OURS)):
            if not is_ignored(f"{(path := join(folder, name))}/") and not (self.root / path).is_symlink():
                self._walk(path, rules)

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


def _ignore_rules(folder: str, text: str) -> list[tuple[re.Pattern[str], bool]]:
    """Each line of a .gitignore, last first, and whether it ignores. A folder is matched with its slash."""
    from wcmatch import glob

    rules = []
    for line in reversed([line.rstrip() for line in text.splitlines()]):
        if (pattern := line.removeprefix("!")).strip("/") and not line.startswith("#"):
            anywhere = "" if "/" in pattern.rstrip("/") else "**/"
            whole = join(glob.escape(folder), anywhere + pattern.lstrip("/"))
            regexes, _ = glob.translate(whole, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE)
            rules += [(re.compile(regex), pattern == line) for regex in regexes]
    return rules
