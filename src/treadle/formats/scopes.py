"""What is weak in a plan's scopes: steps that may meet in a file, and patterns that match nothing."""

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from treadle.checks.patterns import fixed_start, matcher
from treadle.plan.model import Finding, Plan, Step


def scope_findings(plan: Plan) -> list[Finding]:
    steps = [step for step in plan.steps if not step.skip]
    kinds = {"parallel_scopes_overlap": _overlaps(steps), "pattern_matches_nothing": _unmatched(plan, steps)}
    return [
        Finding(kind, "warning", step.id, str(step.source), text)
        for kind, found in kinds.items()
        for step, text in found
    ]


def _overlaps(steps: list[Step]) -> Iterator[tuple[Step, str]]:
    """Sets of steps are bits of a number, since a plan may have thousands."""
    place = {step.id: at for at, step in enumerate(steps)}
    behind: list[int] = []
    users: defaultdict[str, int] = defaultdict(int)
    #: The patterns that start at each folder, and those that start at it or below.
    starting: defaultdict[str, list[str]] = defaultdict(list)
    within: defaultdict[str, list[str]] = defaultdict(list)
    for at, step in enumerate(steps):
        behind.append(0)
        for other in [at - 1] if step.needs is None else [place.get(need, -1) for need in step.needs]:
            behind[at] |= behind[other] | 1 << other if 0 <= other < at else 0
        meetings = (
            (pattern, theirs, steps[beside.bit_length() - 1])
            for pattern in step.scope.own
            for theirs in (*within[_way(pattern)[0]], *(p for up in _way(pattern)[1:] for p in starting[up]))
            if (beside := users[theirs] & ~behind[at]) and _meet(pattern, theirs)
        )
        if behind[at].bit_count() < at and (met := next(meetings, None)):
            text = (
                f"with -j it may run beside {met[2].id}, and its {met[0]!r} overlaps that step's {met[1]!r}"
            )
            yield step, f"{text}; narrow one, or add 'depends_on'"
        for pattern in step.scope.own:
            if not users[pattern]:
                starting[_way(pattern)[0]].append(pattern)
                for folder in _way(pattern):
                    within[folder].append(pattern)
            users[pattern] |= 1 << at


@cache
def _way(pattern: str) -> list[str]:
    """Its fixed start, and each folder above that."""
    parts = fixed_start(pattern).split("/")
    return ["/".join(parts[:count]) for count in range(len(parts) if parts[0] else 0, -1, -1)]


def _meet(one: str, other: str) -> bool:
    """Whether both match a path that is made from either, or from one's folder and the other's name."""
    names = [re.sub(r"\*+|\?", "x", pattern) for pattern in (one, other)]
    mixed = [os.path.join(fixed_start(p), os.path.basename(name)) for p in (one, other) for name in names]
    return any(matcher((one,))(path) and matcher((other,))(path) for path in (*names, *mixed))


def _unmatched(plan: Plan, steps: list[Step]) -> Iterator[tuple[Step, str]]:
    """A path that a step's text names is taken to be one that it makes."""
    files, named = cache(_files), cache(lambda: _named_paths(steps))
    settled: set[str] = set()
    for step in steps:
        root = plan.repos.get(step.repos[0], plan.root)
        for pattern in (*step.scope.own, *step.scope.forbidden):
            if pattern in settled:
                continue
            settled.add(pattern)
            start = fixed_start(pattern)
            may_make = start and pattern in step.scope.own
            if may_make and start.rpartition("/")[2] in step.body:
                continue
            if os.path.lexists(f"{root}/{start}") and (
                start == pattern.removesuffix("/**") or any(map(matcher((pattern,)), files(root, start)))
            ):
                continue
            if not (may_make and _starts_any(named(), start)):
                yield step, f"{pattern!r} matches no file; if none is to be made there, it may be misspelt"


def _named_paths(steps: list[Step]) -> list[str]:
    """All that may be a path in their texts, sorted."""
    words = set(chain.from_iterable(step.body.split() for step in steps))
    return sorted({word.removeprefix("./") for word in re.findall(r"""[^\s`'"“(<*,=]+""", " ".join(words))})


def _starts_any(words: list[str], start: str) -> bool:
    at = bisect_left(words, start)
    return at < len(words) and words[at].startswith(start)


def _files(root: Path, start: str) -> list[str]:
    found = []
    for folder, folders, names in os.walk(root / start):
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]
        prefix = os.path.join(os.path.relpath(folder, root), "").removeprefix("./")
        found += [prefix + name for name in names]
    return found
