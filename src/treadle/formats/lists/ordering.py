"""What each item of a list waits for, and which are excused from the whole suite."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from treadle.formats.lists.items import BadList, Item, TaskList
from treadle.formats.selection import in_order
from treadle.plan.errors import suggest

#: Each item names all of the group before it. Above this size, one item stands for that group.
_WIDE = 32


def arrange(found: TaskList) -> list[Item]:
    """The items in the order in which they run, each with all that it needs, and held if any of that is."""
    known = {item.id: item for item in found.items}
    named = {item.id: item.needs or () for item in found.items}
    for item in found.items:
        for name in (name for name in item.needs or () if name not in known and not item.done):
            raise BadList(
                item.at, f"{item.id} depends on {name}, and no task has that id", suggest(name, known)
            )
        item.needs = [] if item.done else list(dict.fromkeys(item.needs or ()))
    if len(items := in_order(found.items)) < len(found.items):
        _refuse_cycle(known)
    for item in items:
        needed = [known[name] for name in item.needs or ()]
        if held := next((other for other in needed if other.held and not other.done), None):
            item.held = item.held or f"needs {held.id}"
        for other in (other for other in needed if found.ordered and other.at > item.at and not other.done):
            found.warnings.append(
                (item.at, f"{item.id} depends on the later {other.id}, so it runs after that")
            )
    if not found.ordered:
        _keep_tests_with_their_code(items, named)
    for item in items:
        item.group = item.group if found.ordered else "all"
    # Nothing that is held to the suite may run while that is meant to fail.
    for stretch, last in red_stretches(items):
        if any(item.to_do for item in (*stretch, last) if item):
            for item in (item for item in stretch if item.group is not None):
                item.group = f"{item.group}, {'tests' if item.tests_first else 'code'}"
            if last:
                last.group = None
    _chain(items, found.ordered)
    return items


def _refuse_cycle(known: dict[str, Item]) -> None:
    try:
        TopologicalSorter({name: item.needs or () for name, item in known.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise BadList(known[cycle[0]].at, f"the dependencies form a cycle: {' needs '.join(cycle)}") from None


def _keep_tests_with_their_code(items: list[Item], named: Mapping[str, Sequence[str]]) -> None:
    """A tests-first item moves down to the first item that builds on it."""
    needed = {name for names in named.values() for name in names}
    for at in reversed(range(len(items))):
        if (tests := items[at]).tests_first and (tests.section or tests.id in needed):
            for to, item in enumerate(items[at + 1 :], at):
                if tests.id in named[item.id] or (tests.section and item.section == tests.section):
                    items.insert(to, items.pop(at))
                    break


def _chain(items: list[Item], ordered: bool) -> None:
    """Each group waits for the one before. With no groups and no dependencies, order says it all."""
    if ordered and not any(item.needs or item.group is not None for item in items):
        for item in items:
            item.needs = None
        return
    before: list[Item] = []
    for _, together in groupby(items, lambda item: id(item) if item.group is None else item.group):
        group = list(together)
        runs = any(item.to_do for item in group)
        if len(before) > _WIDE and (len(group) > 1 or not runs):
            *others, last = [item for item in before if item.to_do] or before
            _wait(last, others)
            before = [last]
        for item in group:
            _wait(item, before)
        # A group that does not run cannot stand for what is still open before it.
        before = [item for item in group if item.done or not item.held] + [
            item for item in before if item.to_do and not runs
        ]


def _wait(item: Item, others: list[Item]) -> None:
    item.needs = list(dict.fromkeys([*(other.id for other in others), *(item.needs or ())]))


def red_stretches(items: list[Item]) -> Iterator[tuple[list[Item], Item | None]]:
    """Where the suite is meant to fail: from a tests-first item up to the one that must make it pass."""
    stretch: list[Item] = []
    live = [item for item in items if item.done or not item.held]
    for item, following in zip(live, [*live[1:], None], strict=False):
        goes_on = stretch and following and item.section is not None and following.section == item.section
        if item.tests_first or goes_on:
            stretch.append(item)
        elif stretch:
            yield stretch, item
            stretch = []
    if stretch:
        yield stretch, None
