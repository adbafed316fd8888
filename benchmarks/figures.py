"""What a benchmark reports, and how that is printed."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    work: str
    #: The measurements that `value` comes from.
    basis: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self):
        too_much = self.at_most is not None and self.value > self.at_most
        return too_much or (self.at_least is not None and self.value < self.at_least)

    @property
    def cells(self):
        goal = self.at_most or self.at_least
        verdict = ("", "") if goal is None else (f"{goal:g}", "MISSED" if self.missed else "met")
        return self.work, self.basis, f"{self.value:.2f} {self.unit}", *verdict


class Row(NamedTuple):
    #: It takes an empty folder and the size.
    measure: Callable[[Path, int], Iterable[Figure]]
    size: int


def ratio(work, seconds, yardstick, unit, goal=None):
    return Figure(work, f"{seconds:.3f} s / {yardstick:.4f} s", seconds / yardstick, unit, goal)


def line(row, work, basis, ours, goal, verdict):
    return f"{row:<16} {work:<66} {basis:<36} {ours:<20} {goal:<5} {verdict}".rstrip()
