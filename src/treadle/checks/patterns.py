"""Path patterns. They start at the repository's root, and match whole paths."""

import re
from collections.abc import Callable
from functools import lru_cache

from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.CASE | glob.FORCEUNIX


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    # A name such as `[id].ts` also stands for itself, and `dir/**` also matches `dir`.
    exact = {*patterns, *(pattern.removesuffix("/**") for pattern in patterns)}
    compiled = [re.compile(regex) for pattern in patterns for regex in _regexes(pattern)]
    return lambda path: path in exact or any(regex.match(path) for regex in compiled)


@lru_cache(maxsize=1024)
def _regexes(pattern: str) -> list[str]:
    return glob.translate(pattern, flags=_FLAGS)[0]


def fixed_start(pattern: str) -> str:
    """The folders at the start of a pattern that have no wildcard; all of it, if it has none."""
    found = re.search(r"[*?\[]", pattern)
    return pattern[: found.start()].rpartition("/")[0] if found else pattern
