"""Prints treadle's speed, with each goal and whether it is met. It exits 1 if one is missed.

Times are whole-process wall times, side by side with their yardstick. Each timed command is checked for
having done its work.
"""

import argparse
import sys
from functools import partial
from textwrap import fill

import answers
import cluster
import output
import runs
import scale
import team
from figures import Row, line
from inputs import packet, slices
from project import scratch_home

TABLE = {
    "small": Row(partial(runs.against_floor, rounds=7, goal=3), 200),
    "large": Row(partial(runs.against_floor, rounds=3, goal=1), 50_000),
    "chains": Row(partial(runs.chains, goal=1.15), 200),
    "validate": Row(
        partial(answers.reading, make=slices, command="validate", shows="{} steps", goal=15), 1000
    ),
    "status": Row(answers.status, 1000),
    "list": Row(answers.listing, 1000),
    "detach": Row(answers.detach, 1),
    "stop": Row(answers.stop, 1),
    "memory": Row(partial(output.memory, source="agent"), 1000),
    **scale.TABLE,
}
GROUPS = {
    "table": TABLE,
    "extra": {
        "lint": Row(
            partial(answers.reading, make=packet, command="packet lint", shows="0 errors", goal=15), 1000
        ),
        "plan": Row(partial(answers.reading, make=packet, command="plan", shows="{} steps", goal=15), 1000),
        "memory-check": Row(partial(output.memory, source="check"), 1000),
        "memory-command": Row(partial(output.memory, source="command"), 1000),
        "wide": Row(runs.wide, 200),
        "large-chains": Row(runs.chains, 50_000),
    },
    "scale": scale.SCALE,
    "team": {"tasks": Row(team.tasks, 10_000), "idle": Row(team.idle, 10_000)},
    "cluster": {"scaling": Row(cluster.scaling, 16), "added": Row(cluster.added, 16)},
}
ALL = {name: row for rows in GROUPS.values() for name, row in rows.items()}
CHOICES = GROUPS | {"all": ALL} | {name: {name: row} for name, row in (ALL | scale.HUGE).items()}


def arguments():
    groups = GROUPS | {"all": GROUPS, "in no group": scale.HUGE}
    listed = (f"{group}: {' '.join(rows)}" for group, rows in groups.items())
    epilog = "\n".join(fill(one, 100, subsequent_indent="    ", break_on_hyphens=False) for one in listed)
    parser = argparse.ArgumentParser(
        "benchmarks", description=__doc__, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=["table"], metavar="NAME", help="a row or a group")
    parser.add_argument("--size", type=int, help="so many files, steps, runs or MB, and not the row's own")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in CHOICES]:
        parser.error(f"no row or group is named {unknown[0]}; see --help")
    return args


def main():
    args, missed = arguments(), False
    print(line("Row", "Work", "Measured", "Ours", "Goal", ""), flush=True)
    for name, row in {name: row for word in args.names for name, row in CHOICES[word].items()}.items():
        with scratch_home() as home:
            for figure in row.measure(home, args.size or row.size):
                print(line(name, *figure.cells), flush=True)
                missed |= figure.missed
    return missed


if __name__ == "__main__":
    sys.exit(main())
