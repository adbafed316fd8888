"""What each item of a list waits for, and which are excused from the whole suite."""

import heapq
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from treadle.formats.lists.items import BadList, Item, TaskList
from treadle.plan.errors import suggest


def arrange(found: TaskList) -> list[Item]:
    """The items in the order in which they run, each with all that it needs, and held if any of that is."""
    known = {item.id: item for item in found.items}
    for item in found.items:
        for name in (name for name in item.needs or () if name not in known and not item.done):
            raise BadList(
                item.at, f"{item.id} depends on {name}, and no task has that id", suggest(name, known)
            )
        item.needs = [] if item.done else list(dict.fromkeys(item.needs or ()))
    items = _sorted(found.items, known)
    for item in items:
        needed = [known[name] for name in item.needs or ()]
        if held := next((other for other in needed if other.held and not other.done), None):
            item.held = item.held or f"needs {held.id}"
        for other in (other for other in needed if found.ordered and other.at > item.at and not other.done):
            found.warnings.append(
                (item.at, f"{item.id} depends on the later {other.id}, so it runs after that")
            )
    if found.ordered:
        _chain(items)
    return items


def _sorted(items: list[Item], known: dict[str, Item]) -> list[Item]:
    """Again and again, the earliest whose dependencies are placed."""
    graph = TopologicalSorter({item.id: item.needs or () for item in items})
    try:
        graph.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise BadList(known[cycle[0]].at, f"the dependencies form a cycle: {' needs '.join(cycle)}") from None
    places = {item.id: at for at, item in enumerate(items)}
    ready: list[int] = []
    placed = []
    while graph.is_active():
        for name in graph.get_ready():
            heapq.heappush(ready, places[name])
        placed.append(items[heapq.heappop(ready)])
        graph.done(placed[-1].id)
    return placed


def _chain(items: list[Item]) -> None:
    """Each group waits for the one before. With no groups and no dependencies, order says it all."""
    if not any(item.needs or item.group is not None for item in items):
        for item in items:
            item.needs = None
        return
    before: list[Item] = []
    for _, together in groupby(
        items, lambda item: id(item) if item.group is None else (item.group, item.tests_first)
    ):
        group = list(together)
        for item in group:
            item.needs = list(dict.fromkeys([*(other.id for other in before), *(item.needs or ())]))
        # A done group counts as passed, so it cannot stand for what is still open before it.
        before = group + [other for other in before if not other.done and all(one.done for one in group)]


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
