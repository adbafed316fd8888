"""What every kind of list is read into. Offsets count in the file's text as it was saved."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from treadle.plan.digest import digest

_TESTS_FIRST = re.compile(
    r"\b(write|add|create)( \S+){0,2} failing( \S+){0,2} (test|spec)s?\b|\[RED\]"
    r"|\btests?\b.*\bfails? (first|initially|for now|before impl)|\bwrite (the )?tests? first\b",
    re.IGNORECASE,
)
_AND_THE_CODE = re.compile(r"\b(and|then) (make|fix|implement)", re.IGNORECASE)
_TICKED = re.compile(r"(?m)^([^\S\r\n]*(?:[-*+]|\d+[.)])[^\S\r\n]+)\[[xX~\xa0]\]")

#: Where a done mark starts and ends, and what it becomes.
Mark = tuple[int, int, str]


class Item(Struct, kw_only=True):
    id: str
    title: str
    #: Its own text, and the parts of the list around it that its agent should know.
    text: str
    context: tuple[str, ...] = ()
    at: int
    done: bool
    marks: list[Mark]
    #: Why it must not run.
    held: str | None = None
    #: The ids that it names as dependencies. `None` where the list has no such notion.
    needs: list[str] | None = None
    #: Items that follow one another, and have the same one, may run side by side.
    group: str | None = None
    #: Tests that are written first must pass by the end of the section that implements them.
    section: str | None = None
    tests_first: bool = False
    only_checks: bool = False
    checks: tuple[str, ...] = ()

    @property
    def to_do(self) -> bool:
        return not (self.done or self.held)

    @property
    def fingerprint(self) -> str:
        return digest(ascii((self.title, unticked(self.text))).encode())


class TaskList(Struct):
    kind: str
    items: list[Item]
    #: Whether an item waits for those before it, beyond what it names.
    ordered: bool = True
    #: The list's own commands, for every item.
    checks: tuple[str, ...] = ()
    #: Each with its offset.
    warnings: list[tuple[int, str]] = []


class BadList(Exception):
    def __init__(self, at: int, cause: str, hint: str | None = None) -> None:
        self.at, self.cause, self.hint = at, cause, hint


def unticked(text: str) -> str:
    return _TICKED.sub(lambda box: f"{box[1]}[ ]", text)


def says_tests_first(title: str) -> bool:
    return bool(_TESTS_FIRST.search(title[:500]) and not _AND_THE_CODE.search(title))


def id_from(title: str) -> str:
    """From the text, since line numbers move."""
    words = "-".join(re.findall(r"[^\W_]+", title.lower()))
    return (words if len(words) <= 48 else words[:49].rpartition("-")[0] or words[:48]) or "item"


def number_repeats(items: Iterable[Item]) -> None:
    seen = Counter[str]()
    for item in items:
        name = item.id
        while seen[item.id]:
            seen[name] += 1
            item.id = f"{name}-{seen[name]}"
        seen[item.id] += 1
