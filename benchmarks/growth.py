"""Timing a series of commands, or of API calls, on an input and on one ten times its size."""

import shlex
from pathlib import Path
from typing import NamedTuple

from figures import Figure
from project import Took

CALL = shlex.quote(str(Path(__file__).with_name("call.py")))
GOAL = 11


class Act(NamedTuple):
    """One thing to time. Its texts may name `{size}`, and the words that come with the project."""

    command: str | None
    #: The same through the Python API.
    call: str | None = None
    #: What its output must have, to show that it did its work.
    shows: str = ""
    #: A shell command that must succeed afterwards. It is not timed.
    then: str = ":"
    code: int = 0


def by_command(project, act, words):
    return project.run(f"exec treadle {act.command.format(**words)}", act.code)


def by_call(project, act, words):
    project.run(f"exec python {CALL} {shlex.quote(act.call.format(**words))}")
    return Took(*map(float, project.printed().split()[-2:]))


def play(folder, size, prepare, acts, in_python):
    """The time of each act, in a new project. Among calls, an act that has none is done by its command."""
    project, words = prepare(folder, size)
    words, times = words | {"size": size}, {}
    for act in acts:
        if name := act.call if in_python else act.command:
            times[name] = (by_call if in_python else by_command)(project, act, words)
        elif act.command:
            by_command(project, act, words)
        else:
            continue
        project.expect(act.shows.format(**words))
        project.run(act.then.format(**words))
    return times


def growth(folder, size, unit, prepare, acts, rounds=1):
    """`prepare` takes a folder and a size. It gives a project, and the words that the acts name."""
    for in_python in (False, True) if any(act.call for act in acts) else (False,):
        small, large = (
            [play(folder, count, prepare, acts, in_python) for _ in range(rounds)]
            for count in (size // 10, size)
        )
        for name in large[0]:
            less, more = (min(times[name] for times in plays) for plays in (small, large))
            shown = ("treadle." * in_python + name).format(plan="PLAN", last="STEP")
            work = f"{size:,} / {size // 10:,} {unit}: {shown}"
            basis = f"{more.wall:.3f} s / {less.wall:.3f} s, CPU {more.cpu / less.cpu:.1f} x"
            yield Figure(work, basis, more.wall / less.wall, "x the time", GOAL)
