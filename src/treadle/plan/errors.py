"""The errors that a user can act on. Anything else that is raised is a bug of ours."""

from collections.abc import Iterable
from typing import NamedTuple


class Problem(NamedTuple):
    """What is wrong, where, and what to do about it."""

    cause: str
    hint: str | None = None
    file: str | None = None
    line: int | None = None
    #: A word for programs, where there is one.
    kind: str | None = None

    def __str__(self) -> str:
        where = "".join(f"{part}:" for part in (self.file, self.line) if part)
        text = f"{where} {self.cause}".strip()
        return f"{text}\n  {self.hint}" if self.hint else text


class TreadleError(Exception):
    """The base of treadle's errors."""


class Refused(TreadleError):
    """Bad input, or a machine that is not ready. Nothing was started."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


class Trouble(TreadleError):
    """Git or the system failed under us. A run that meets this can be resumed."""


class Failed(TreadleError):
    """Work was begun, and has not succeeded. The command exits 1, and names the class as its code."""


class Unrecorded(Failed):
    """A run has failed, and the journal could not be told. It shows as interrupted, and can be resumed."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint that names the nearest valid spelling, or else the choices."""
    import difflib

    choices = {choice.lower(): choice for choice in known}
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"did you mean {choices[near[0]]!r}?"
    return f"choose from: {some(choices.values(), 30)}" if choices else "there are none to choose from"


def some(names: Iterable[str], limit: int = 8) -> str:
    """The first few names, and how many more there are."""
    found = list(names)
    more = f" and {len(found) - limit} more" if len(found) > limit else ""
    return ", ".join(found[:limit]) + more
