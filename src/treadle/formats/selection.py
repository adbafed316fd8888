"""Which of a plan's steps a start runs, and in what order."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol, TypeVar

from msgspec.structs import replace

from treadle.formats.files import Files
from treadle.formats.settings import Flags
from treadle.plan.errors import Refused, suggest
from treadle.plan.model import AFTER_THROUGH, Step, find_step


class _Needing(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def needs(self) -> Sequence[str] | None: ...


N = TypeVar("N", bound=_Needing)


def select(steps: Sequence[Step], flags: Flags, files: Files) -> Sequence[Step]:
    """All the steps, those that are left out with the reason."""

    def find(word: str, flag: str | None) -> Step | None:
        try:
            return find_step(steps, word)
        except Refused as refused:
            files.problems += (problem._replace(file=flag) for problem in refused.problems)
            return None

    if files.problems:
        return steps
    reasons: dict[str, str] = {}
    if flags.only:
        named = {step.id: step for word in flags.only if (step := find(word, None))}
        reasons = {step.id: "not named" for step in steps if step.id not in named}
        turns = iter(named.values())
        ordered = [next(turns) if step.id in named else step for step in steps]
    else:
        ordered = list(steps)
        if flags.phase is not None:
            reasons = {step.id: f"not in phase {flags.phase}" for step in steps if step.phase != flags.phase}
            if len(reasons) == len(steps):
                known = sorted({str(step.phase) for step in steps})
                files.reader("--phase").problem(
                    0, f"no step is in phase {flags.phase}", suggest(str(flags.phase), known)
                )
    first, last = (
        ordered.index(step) if word and (step := find(word, flag)) else default
        for word, flag, default in ((flags.from_step, "--from", 0), (flags.through, "--through", len(steps)))
    )
    if first > last:
        cause = f"{ordered[first].id} comes after {ordered[last].id}, the --through step"
        files.reader("--from").problem(0, cause)
    reasons = {step.id: "before --from" for step in ordered[:first]} | reasons
    reasons = {step.id: AFTER_THROUGH for step in ordered[last + 1 :]} | reasons
    return in_order(
        [replace(s, skip=reasons[s.id]) if s.id in reasons and not s.skip else s for s in ordered]
    )


def in_order(steps: Sequence[N]) -> list[N]:
    """Again and again, the earliest step whose dependencies are placed. Those in a cycle are left out."""
    unplaced = {step.id for step in steps}
    placed = []
    awaited: dict[int, int] = {}
    followers: defaultdict[str, list[int]] = defaultdict(list)
    for at, step in enumerate(steps):
        if lacking := unplaced.intersection(step.needs or ()):
            awaited[at] = len(lacking)
            for need in lacking:
                followers[need].append(at)
            continue
        ready = [at]
        while ready:
            placed.append(one := steps[heapq.heappop(ready)])
            unplaced.discard(one.id)
            for follower in followers.pop(one.id, ()):
                awaited[follower] -= 1
                if not awaited[follower]:
                    heapq.heappush(ready, follower)
    return placed
