"""Whole runs, against a shell loop or against the time for which their agents must sleep."""

import math
from itertools import cycle, permutations

from figures import ratio
from inputs import FOUR_FILES_AGENT, SLEEPING_AGENT, in_repository, lane_steps, text
from project import Project

FLOOR = """for step in plan/*.md; do
    TREADLE_STEP=$step "$AGENT" < "$step" > /dev/null && git add -A && git commit -q -m "$step"
done"""
SCOPED = '---\nallowed_paths: ["src/d0/**"]\n---\n'
NAPS = (0.5, 1.5, 4)


def against_floor(folder, files, rounds, goal):
    plan = in_repository({f"{n}-implement-s{n}.md": f"{SCOPED}{text(n)}\n" for n in range(10, 30)})
    project = Project(folder, plan, FOUR_FILES_AGENT, files)
    pairs = [[project.run_afresh(one, 20) for one in ("treadle run plan", FLOOR)] for _ in range(rounds)]
    yield ratio(f"20 scoped steps, {files:,} files", *map(min, zip(*pairs, strict=True)), "x the floor", goal)


def in_lanes(folder, steps, jobs, files=200):
    project = Project(folder, lane_steps(steps), SLEEPING_AGENT, files)
    return min(project.run_afresh(f"treadle run plan -j {jobs}", len(steps)) for _ in range(3))


def chains(folder, files, goal=None):
    """Each chain has the same three naps, in another order."""
    steps = [
        (f"c{chain}-{at}", f"c{chain}-{at - 1}" if at else "", nap)
        for chain, naps in zip(range(8), cycle(permutations(NAPS)))
        for at, nap in enumerate(naps)
    ]
    seconds = in_lanes(folder, steps, 8, files)
    yield ratio(f"8 chains of 3 steps, -j 8, {files:,} files", seconds, sum(NAPS), "x the chain", goal)


def wide(folder, count):
    seconds = in_lanes(folder, [(f"s{n}", "", 1) for n in range(count)], 16)
    yield ratio(f"{count:,} independent steps of 1 s, -j 16", seconds, math.ceil(count / 16), "x the rounds")
