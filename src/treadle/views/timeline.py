"""Attempts laid out by lane and time, for the report and for `watch`."""

from collections.abc import Sequence
from typing import NamedTuple

from treadle.journal.history import Stint

#: With no attempt open for this long, the run was not going, and the time is left out.
_PAUSE_SECONDS = 60


class Bar(NamedTuple):
    stint: Stint
    #: As shares of the whole.
    start: float
    end: float


class Timeline(NamedTuple):
    #: Attempts in no lane overlap where a pipeline has a parallel group, and get more rows.
    rows: list[tuple[str, list[Bar]]]
    seconds: float
    #: Where each pause is, and how long it was.
    pauses: list[tuple[float, float]]


def timeline(stints: Sequence[Stint]) -> Timeline:
    """`stints` are in the order of their starts."""
    origin = reach = stints[0].start if stints else 0
    pauses = []
    lanes: dict[int, list[list[Bar]]] = {}
    for stint in stints:
        if (gap := stint.start - reach) > _PAUSE_SECONDS:
            pauses.append((reach - origin, gap))
            origin += gap
        reach = max(reach, stint.end)
        rows = lanes.setdefault(stint.lane, [])
        if (row := next((row for row in rows if row[-1].stint.end <= stint.start), None)) is None:
            rows.append(row := [])
        row.append(Bar(stint, stint.start - origin, stint.end - origin))
    whole = max(reach - origin, 0.001)
    shares = [
        (
            f"lane {lane}" if lane else "parallel" if at else "checkout",
            [Bar(s, start / whole, end / whole) for s, start, end in row],
        )
        for lane in sorted(lanes)
        for at, row in enumerate(lanes[lane])
    ]
    return Timeline(shares, whole, [(at / whole, gap) for at, gap in pauses])
