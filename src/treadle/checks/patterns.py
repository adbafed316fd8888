"""The two kinds of pattern that a plan may hold: for paths, and regular expressions."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

#: A search cannot be interrupted, so `stop` would have to wait for it.
SEARCH_SECONDS = 30


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Path patterns start at the repository's root, and match whole paths."""
    every = {reading for pattern in patterns for reading in _readings(pattern)}
    # Most patterns are a file or a whole folder, and need no regular expression.
    wild = {pattern for pattern in every if fixed_start(pattern) != pattern.removesuffix("/**")}
    folders = tuple(pattern.removesuffix("**") for pattern in every - wild if pattern.endswith("/**"))
    compiled = [re.compile(regex) for pattern in wild for regex in _regexes(pattern)]
    return lambda path: path in every or path.startswith(folders) or any(r.match(path) for r in compiled)


def _readings(pattern: str) -> Iterator[str]:
    """Brackets also stand for themselves, as in `app/[id]/**`, and a last `**` may match nothing."""
    for reading in {pattern, pattern.replace("[", "[[]")}:
        yield reading
        yield re.sub(r"(/\*\*)+\Z", "", reading)


@lru_cache(maxsize=1024)
def _regexes(pattern: str) -> list[str]:
    from wcmatch import glob

    return glob.translate(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE | glob.FORCEUNIX)[0]


def fixed_start(pattern: str) -> str:
    """The folders at the start of a pattern that have no wildcard; all of it, if it has none."""
    found = re.search(r"[*?\[]", pattern)
    return pattern[: found.start()].rpartition("/")[0] if found else pattern


class BadRegex(Exception):
    pass


def finder(
    pattern: str, seconds: float = SEARCH_SECONDS, *, ignore_case: bool = False
) -> Callable[[str], bool]:
    """Whether a regular expression is found in a text. Compiling and searching raise `BadRegex`."""
    import regex

    seconds = min(seconds, SEARCH_SECONDS)
    try:
        compiled = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, ValueError, RecursionError) as error:
        raise BadRegex(f"bad regular expression /{pattern}/: {error}") from None

    def find(text: str) -> bool:
        try:
            return compiled.search(text, timeout=seconds) is not None
        except TimeoutError:
            raise BadRegex(f"the search for /{pattern}/ took over {seconds:g} s") from None

    return find
