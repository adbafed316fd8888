"""How a pipeline's steps stand to each other, as far as their addresses tell."""

from collections.abc import Collection, Iterable, Iterator

from treadle.plan.flow import Loop, Parallel, Sequence, Stage

#: An address in parts, with `None` for any pass of a loop.
Pattern = list[str | None]
_Tree = dict[str, "_Tree"]


def groups(stage: Stage, *above: str | None) -> Iterator[Pattern]:
    """Where its parallel groups are."""
    here = [*above, *(stage.slot.split("/") if stage.slot else ())]
    if isinstance(stage, Parallel):
        yield here
    elif isinstance(stage, Sequence):
        for child in stage.body:
            yield from groups(child, *here, *([None] if isinstance(stage, Loop) else ()))


def in_group(address: str, patterns: Collection[Pattern]) -> bool:
    parts = address.split("/")
    return any(_fits(parts[: len(pattern)], pattern) for pattern in patterns)


def needs(addresses: Iterable[str], patterns: Collection[Pattern]) -> dict[str, list[str]]:
    """The steps that each one comes right after. A stage comes where the first of its steps does."""
    root: _Tree = {}
    for address in addresses:
        node = root
        for part in address.split("/"):
            node = node.setdefault(part, {})
    found = {}

    def ends(node: _Tree, parts: list[str], before: list[str]) -> list[str]:
        if not node:
            found["/".join(parts)] = before
            return ["/".join(parts)]
        if any(_fits(parts, pattern) for pattern in patterns):
            return [end for slot, child in node.items() for end in ends(child, [*parts, slot], before)]
        for slot, child in node.items():
            before = ends(child, [*parts, slot], before)
        return before

    ends(root, [], [])
    return found


def _fits(parts: list[str], pattern: Pattern) -> bool:
    return len(parts) == len(pattern) and all(b in (a, None) for a, b in zip(parts, pattern, strict=True))
