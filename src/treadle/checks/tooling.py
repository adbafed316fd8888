"""Which scripts are a check's tooling, judged by their paths rather than by how they are called.

A product may live in `scripts/` or `tools/` too. So unless a script there is named like a check, it
counts only if the check mentions it: in its command, or in the build files and scripts that this leads to.
"""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from treadle.checks.shell import text_of

_SHELL = r"[^.]+|.*\.(ba|z)?sh"
_SCRIPT = rf"{_SHELL}|.*\.(py|[cm]?[jt]s|rb|pl|php|exs)"
_FOLDER = r"(^|/)(scripts?|\.?ci|tools|hack)/"
_CHECK = r"(^|[-_.])(tests?|checks?|verify|lint|ci)($|[-_.])"
#: The words in a command that bring each build file into play.
_BUILD_FILES = {
    r"GNUmakefile|[Mm]akefile|.*\.mk": {"make", "gmake", "MAKE"},
    r"package\.json": {"npm", "pnpm", "yarn", "bun"},
    r"\.?[Jj]ustfile": {"just"},
    r"Taskfile\.ya?ml": {"task"},
    r"tox\.ini": {"tox"},
    r"noxfile\.py": {"nox"},
    r"Rakefile": {"rake"},
}
#: A comment runs nothing, and a linter only reads the scripts that it is given.
_IDLE = r"(?m)^\s*#.*|\b(shellcheck|shfmt|ruff|mypy|flake8|pylint|black|eslint|prettier) [^\n;&|]*"


def looks_like(path: str) -> bool:
    name = os.path.basename(path)
    return bool((re.search(_FOLDER, path) or re.search(_CHECK, name)) and re.fullmatch(_SCRIPT, name))


def mentions(line: str, root: Path, tracked: Iterable[str]) -> set[str]:
    """The words of a command, and of the files that it leads to. What a test runs is what it tests."""
    words = _words(line)
    leads = {path for path in tracked if _may_lead(path) and not re.search(r"(^|/)tests?/", path)}
    while reached := {path for path in leads if _mentioned(path, words) or _programs(path) & words}:
        leads -= reached
        words = words.union(*(_words(text_of(root / path)) for path in reached))
    return words


def is_tooling(path: str, words: set[str]) -> bool:
    name = os.path.basename(path)
    plainly = re.search(_CHECK, name) and (re.search(_FOLDER, path) or name.endswith(".sh"))
    return looks_like(path) and (bool(plainly) or _mentioned(path, words))


def _may_lead(path: str) -> bool:
    return path.endswith(".sh") or looks_like(path) or bool(_programs(path))


def _programs(path: str) -> set[str]:
    name = os.path.basename(path)
    return next((words for pattern, words in _BUILD_FILES.items() if re.fullmatch(pattern, name)), set())


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w./*-]+", re.sub(_IDLE, "", text)))


def _mentioned(path: str, words: set[str]) -> bool:
    name, module = os.path.basename(path), path.removesuffix(".py").replace("/", ".")
    return any(
        word.endswith(f"/{name}")
        or (word in (name, module) and "." in word)
        or ("*" in word and re.search(r"\w/", word) and fnmatchcase(path, word.lstrip("./")))
        for word in words
    )
