"""The timeline and the dependency graph."""

from itertools import accumulate

from treadle.journal.history import History
from treadle.views import graph
from treadle.views.report.html import Html, anchor, tag
from treadle.views.text import MARKS, length, one_line
from treadle.views.timeline import Bar, timeline

_TICKS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
#: In pixels: a box's height, the distance between rows, a letter's width, and the page's.
_HEIGHT, _ROW, _LETTER, _PAGE = 30, 46, 7.3, 1030
_NAME = 24
#: A graph that is too wide for the page, and has at most so many rows, goes on below itself.
_FOLDED_ROWS = 3


def lanes(history: History) -> Html:
    rows, seconds, pauses = timeline(history.stints)
    step = next((tick for tick in _TICKS if seconds / tick <= 8), seconds / 8)
    ticks = [number * step for number in range(int(seconds * 0.95 / step) + 1)]
    axis = [tag("span", _round(at), style=f"left:{at / seconds:.2%}") for at in ticks]
    marks = [
        tag("i.pause", title=f"a pause of {length(gap)} is left out", style=f"left:{at:.2%}")
        for at, gap in pauses
    ]
    return tag(
        "div.card.timeline",
        ([tag("span.lane", name), tag("div.track", map(_bar, bars), marks)] for name, bars in rows),
        tag("span"),
        tag("div.axis", axis),
    )


def _round(seconds: float) -> str:
    words = length(seconds).replace(".0s", "s").split()
    return " ".join(word for word in words if word[:-1] != "0") or "0"


def _bar(bar: Bar) -> Html:
    stint = bar.stint
    title = f"{stint.step}: attempt {stint.number} ({stint.kind}), {stint.state}"
    title += f"{f' ({stint.failure})' if stint.failure else ''}, {length(stint.end - stint.start)}"
    name = stint.step if stint.kind == "run" else f"{stint.kind}: {stint.step}"
    return tag(
        f"a.bar.{stint.state}",
        tag("span", name) if bar.end - bar.start > 0.03 else None,
        href=f"#{anchor(stint.step)}",
        title=title,
        style=f"left:{bar.start:.3%};width:{bar.end - bar.start:.3%}",
    )


def dependencies(history: History) -> Html:
    needs = {name: step.needs for name, step in history.steps.items()}
    width = round(min(max(map(len, needs)), _NAME) * _LETTER) + 42
    grid = graph.layout(needs)
    columns, rows = (max(values) + 1 for values in zip(*grid.values(), strict=True))
    gap = max(44, min(160, (_PAGE - width) // max(columns - 1, 1) - width))
    is_folded = rows <= _FOLDED_ROWS and columns * (width + gap) - gap > _PAGE
    across, margin = (_PAGE // (width + gap), gap // 2) if is_folded else (columns, 1)
    heights = [0] * (columns // across + 1)
    for column, row in grid.values():
        heights[column // across] = max(heights[column // across], (row + 1) * _ROW + 20)
    tops = list(accumulate(heights, initial=1))
    places = {
        step: (margin + column % across * (width + gap), tops[column // across] + row * _ROW)
        for step, (column, row) in grid.items()
    }
    lines = []
    for before, after, needed in graph.edges(needs):
        start, end = (places[before][0] + width, places[before][1]), places[after]
        if grid[before][0] // across == (band := grid[after][0] // across):
            path = _curve(start, end, gap)
        else:
            path = _fold(start, end, tops[band], 10 + 5 * grid[before][1])
        lines.append(tag("path" if needed else "path.order", d=path))
    boxes = []
    for step in history.run.steps:
        (x, y), name = places[step.id], one_line(step.id)
        name = name if len(name) <= _NAME else f"{name[:8]}…{name[9 - _NAME :]}"
        boxes.append(
            tag(
                f"a.{step.state}",
                tag("title", f"{step.id}: {step.state}"),
                tag("rect", x=x, y=y, width=width, height=_HEIGHT, rx=6),
                tag("text.mark", MARKS[step.state], x=x + 10, y=y + 19),
                tag("text", name, x=x + 26, y=y + 19),
                href=f"#{anchor(step.id)}",
            )
        )
    right, bottom = map(max, zip(*places.values(), strict=True))
    return tag(
        "div.card.graph", tag("svg", lines, boxes, width=right + width + margin, height=bottom + _ROW - 6)
    )


def _curve(start: tuple[int, int], end: tuple[int, int], gap: int) -> str:
    """One that skips a column runs between the rows, so that it seems to touch no box on the way."""

    def bend(x: int, y: int, to: int) -> str:
        return f"C{x + gap // 2},{y} {x + gap // 2},{to} {x + gap},{to}"

    x, y, to = start[0], start[1] + _HEIGHT // 2, end[1] + _HEIGHT // 2
    if end[0] - x <= gap:
        return f"M{x},{y}{bend(x, y, to)}"
    between = y + _ROW // 2
    return f"M{x},{y}{bend(x, y, between)}H{end[0] - gap}{bend(end[0] - gap, between, to)}"


def _fold(start: tuple[int, int], end: tuple[int, int], top: int, aside: int) -> str:
    """Down to the band of rows that begins at `top`, and back along it. `aside` keeps such lines apart."""
    (x, y), (to_x, to_y), middle = start, end, _HEIGHT // 2
    return f"M{x},{y + middle}h{aside}V{top - 30 + aside}H{to_x - aside}V{to_y + middle}h{aside}"
