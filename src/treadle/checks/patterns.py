"""Path patterns. They start at the repository's root, and match whole paths."""

import re
from collections.abc import Callable
from functools import lru_cache


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    # A name such as `[id].ts` also stands for itself, and `dir/**` also matches `dir`.
    exact = {*patterns, *(pattern.removesuffix("/**") for pattern in patterns)}
    # Most patterns are a file or a whole folder, and need no regular expression.
    wild = [pattern for pattern in patterns if fixed_start(pattern) != pattern.removesuffix("/**")]
    folders = tuple(p.removesuffix("**") for p in patterns if p.endswith("/**") and p not in wild)
    compiled = [re.compile(regex) for pattern in wild for regex in _regexes(pattern)]
    return lambda path: path in exact or path.startswith(folders) or any(r.match(path) for r in compiled)


@lru_cache(maxsize=1024)
def _regexes(pattern: str) -> list[str]:
    from wcmatch import glob

    return glob.translate(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE | glob.FORCEUNIX)[0]


def fixed_start(pattern: str) -> str:
    """The folders at the start of a pattern that have no wildcard; all of it, if it has none."""
    found = re.search(r"[*?\[]", pattern)
    return pattern[: found.start()].rpartition("/")[0] if found else pattern
