"""Which step may start next."""

import heapq
from collections.abc import Sequence

from treadle.plan.model import Step


class Order:
    """A step is ready once those that it needs have passed, or with no `needs` once the one before has ended.

    Steps that are not in `todo` count as passed. `first` goes before all others. Then the order is the
    plan's, or `side_by_side` the longest remaining chain and then the lowest priority.
    """

    def __init__(self, todo: Sequence[Step], first: str | None, side_by_side: bool) -> None:
        self._todo = todo
        self._at = {step.id: at for at, step in enumerate(todo)}
        self._followers: list[list[int]] = [[] for _ in todo]
        self._awaited: list[int] = []
        for at, step in enumerate(todo):
            before = [at - 1] if step.needs is None else [self._at.get(need, -1) for need in step.needs]
            before = [other for other in before if other >= 0 and step.id != first]
            self._awaited.append(len(before))
            for other in before:
                self._followers[other].append(at)
        chain = [1] * len(todo)
        for at in reversed(range(len(todo)) if side_by_side else ()):
            chain[at] += max((chain[other] for other in self._followers[at]), default=0)
        self._ranks = [
            (step.id != first, -chain[at], (step.priority or 0) * side_by_side, at)
            for at, step in enumerate(todo)
        ]
        self._ready = sorted(self._ranks[at] for at, count in enumerate(self._awaited) if not count)
        self._skipped: set[int] = set()

    def next(self) -> Step | None:
        return self._todo[heapq.heappop(self._ready)[-1]] if self._ready else None

    def finish(self, step: Step, passed: bool) -> list[tuple[str, str]]:
        """The steps that can now never run, each with the step that it needs."""
        skipped = []
        ended = [(self._at[step.id], passed)]
        for at, ok in ended:  # which grows
            for other in (other for other in self._followers[at] if other not in self._skipped):
                self._awaited[other] -= 1
                if not ok and self._todo[other].needs is not None:
                    self._skipped.add(other)
                    skipped.append((self._todo[other].id, self._todo[at].id))
                    ended.append((other, False))
                elif not self._awaited[other]:
                    heapq.heappush(self._ready, self._ranks[other])
        return skipped
