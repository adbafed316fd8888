"""The graph of a plan's steps."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from treadle.plan import flow
from treadle.plan.model import Plan
from treadle.views.plans import manner
from treadle.views.text import indented, one_line

#: In the plan's order, what each step needs; `None` where it only comes after the one before.
Needs = Mapping[str, Sequence[str] | None]


class Edge(NamedTuple):
    before: str
    after: str
    #: As against mere order.
    needed: bool


def edges(needs: Needs) -> list[Edge]:
    found = []
    for previous, (step, its_needs) in zip([None, *needs], needs.items(), strict=False):
        if its_needs is None and previous is not None:
            found.append(Edge(previous, step, False))
        found += [Edge(need, step, True) for need in its_needs or () if need in needs]
    return found


def is_a_line(needs: Needs) -> bool:
    """Whether its graph would say no more than a list of its steps."""
    return [edge[:2] for edge in edges(needs)] == list(pairwise(needs))


def layout(needs: Needs) -> dict[str, tuple[int, int]]:
    """Each step's column and row: right of all that it comes after, and level with those if there is room."""
    parents: dict[str, list[str]] = {}
    for edge in edges(needs):
        parents.setdefault(edge.after, []).append(edge.before)
    places: dict[str, tuple[int, int]] = {}
    taken: dict[int, set[int]] = {}
    for step in needs:
        known = [places[parent] for parent in parents.get(step, ()) if parent in places]
        column = max((column + 1 for column, _ in known), default=0)
        rows = taken.setdefault(column, set())
        row = min((row for at, row in known if at == column - 1), default=len(rows))
        while row in rows:
            row += 1
        rows.add(row)
        places[step] = column, row
    return places


def mermaid(needs: Needs) -> str:
    """A dependency is a solid arrow, and mere order a dotted one."""
    nodes = {step: f"s{number}" for number, step in enumerate(needs, 1)}
    lines = [f'{node}["{_label(step)}"]' for step, node in nodes.items()]
    lines += [f"{nodes[e.before]} {'-->' if e.needed else '-.->'} {nodes[e.after]}" for e in edges(needs)]
    return "\n    ".join(["flowchart LR", *lines])


def of_plan(plan: Plan) -> str:
    """In Mermaid, where a pipeline's loops and groups are boxes around their stages."""
    if not plan.flow:
        return mermaid({step.id: step.needs for step in plan.steps})
    return "\n    ".join(["flowchart LR", *_inside(plan.flow.root, count(1))])


def _inside(group: flow.Sequence, numbers: Iterator[int]) -> list[str]:
    nodes, lines = [], []
    for stage in group.body:
        nodes.append(node := f"s{next(numbers)}")
        label = _label(", ".join([stage.slot, *manner(stage)]))
        if isinstance(stage, flow.Sequence):
            lines += [f'subgraph {node}["{label}"]', *indented("\n".join(_inside(stage, numbers))), "end"]
        else:
            lines.append(f'{node}["{label}"]')
    if not isinstance(group, flow.Parallel):
        lines += [f"{before} --> {after}" for before, after in pairwise(nodes)]
    return lines + ([f"{nodes[-1]} -. again .-> {nodes[0]}"] if isinstance(group, flow.Loop) else [])


def _label(text: str) -> str:
    """Mermaid reads HTML and Markdown in a label, and its own entity codes last."""
    inner = r"(?<=[^\W_])(?:[-_./ ]|, )(?=[^\W_])"
    return re.sub(rf"({inner})|[\W_]", lambda found: found[1] or f"#{ord(found[0])};", one_line(text))
