"""Which of a plan's steps a start runs, and in what order."""

import heapq

from msgspec.structs import replace

from treadle.formats.files import Files
from treadle.formats.settings import Flags
from treadle.plan.errors import Refused, suggest
from treadle.plan.model import AFTER_THROUGH, Step, find_step


def select(steps: list[Step], flags: Flags, files: Files) -> tuple[Step, ...]:
    """All the steps, those that are left out with the reason."""

    def find(word: str, flag: str | None) -> Step | None:
        try:
            return find_step(steps, word)
        except Refused as refused:
            files.problems += (problem._replace(file=flag) for problem in refused.problems)
            return None

    if files.problems:
        return tuple(steps)
    reasons: dict[str, str] = {}
    if flags.only:
        named = {step.id: step for word in flags.only if (step := find(word, None))}
        reasons = {step.id: "not named" for step in steps if step.id not in named}
        turns = iter(named.values())
        ordered = [next(turns) if step.id in named else step for step in steps]
    else:
        ordered = steps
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
    marked = (
        replace(step, skip=reasons[step.id]) if step.id in reasons and not step.skip else step
        for step in ordered
    )
    return tuple(in_order(list(marked)))


def in_order(steps: list[Step]) -> list[Step]:
    """Again and again, the earliest step whose dependencies are placed. Those in a cycle are left out."""
    at = {step.id: number for number, step in enumerate(steps)}
    awaited = [{at[need] for need in step.needs or () if need in at} for step in steps]
    followers: list[list[int]] = [[] for _ in steps]
    for number, needs in enumerate(awaited):
        for need in needs:
            followers[need].append(number)
    ready, placed = [number for number, needs in enumerate(awaited) if not needs], []
    while ready:
        placed.append(number := heapq.heappop(ready))
        for follower in followers[number]:
            awaited[follower].discard(number)
            if not awaited[follower]:
                heapq.heappush(ready, follower)
    return [steps[number] for number in placed]
