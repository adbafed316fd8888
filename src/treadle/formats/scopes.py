"""What is weak in a plan's scopes: steps that may meet in a file, and patterns that match nothing."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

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
    start = PurePosixPath(fixed_start(pattern))
    return [str(start), *map(str, start.parents)]


def _meet(one: str, other: str) -> bool:
    """Whether both match a path that is made from either, or from one's folder and the other's name."""
    names = [re.sub(r"\*+|\?", "x", pattern) for pattern in (one, other)]
    mixed = [os.path.join(fixed_start(p), os.path.basename(name)) for p in (one, other) for name in names]
    return any(matcher((one,))(path) and matcher((other,))(path) for path in (*names, *mixed))


def _unmatched(plan: Plan, steps: list[Step]) -> Iterator[tuple[Step, str]]:
    """A path that a step's text names is taken to be one that it makes."""
    files = cache(_files)
    settled: set[str] = set()
    texts = "\n".join(dict.fromkeys(step.body for step in steps))
    # Thousands of patterns cannot each search all the text, and most can only be in a word with a slash.
    paths = "\n".join({word for word in texts.split() if "/" in word})
    for step in steps:
        root = plan.repos.get(step.repos[0], plan.root)
        for pattern in (*step.scope.own, *step.scope.forbidden):
            if pattern in settled:
                continue
            settled.add(pattern)
            start = fixed_start(pattern)
            if start == pattern.removesuffix("/**") and os.path.lexists(root / start):
                continue
            anywhere = paths if re.fullmatch(r"\S*/\S*", start) else texts
            if (
                pattern in step.scope.own
                and start
                and (os.path.basename(start) in step.body or start in anywhere)
            ):
                continue
            if not any(map(matcher((pattern,)), files(root, start))):
                yield step, f"{pattern!r} matches no file; if none is to be made there, it may be misspelt"


def _files(root: Path, start: str) -> list[str]:
    found = []
    for folder, folders, names in os.walk(root / start):
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]
        prefix = os.path.join(os.path.relpath(folder, root), "").removeprefix("./")
        found += [prefix + name for name in names]
    return found
