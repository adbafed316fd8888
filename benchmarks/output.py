"""Projects in which an agent, a check or a pipeline's command prints many megabytes, and the peak memory."""

import json

from figures import Figure
from inputs import MAKE_BED, agent, in_repository, packet, slices
from project import Project

FLOOD = "yes a line of output | head -c {}000000; echo"
#: A child's peak counts its parent's memory at the fork, so the parent must be small.
PEAK = """python -S -c '
import os, sys
_, status, usage = os.wait4(os.posix_spawnp("treadle", sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(bool(status))'"""
#: What a log keeps is less than this many megabytes, so from here on it must tell of a cut.
WAS_CUT = '[ {size} -lt 18 ] || grep -rq "bytes cut here" "$TREADLE_HOME/runs"'


def from_agent(folder, megabytes):
    return Project(folder, slices(1).files, agent(f"{MAKE_BED}; {FLOOD.format(megabytes)}")), "plan"


def from_check(folder, megabytes):
    """The check's output is searched too."""
    check = {"run": f"test -s beds/01 && {FLOOD.format(megabytes)} the end", "stdout_contains": "the end"}
    prompt = f"---\nverify: {json.dumps({'commands': [check]})}\n---\nWrite the page of a bed.\n"
    return Project(folder, packet(1).files | {"plan/prompts/01_bed.prompt.md": prompt}), "plan"


def from_command(folder, megabytes):
    stages = [{"type": "exec", "options": {"cmds": [FLOOD.format(megabytes)]}}]
    return Project(folder, in_repository({"p.yaml": json.dumps({"stages": stages})})), "plan/p.yaml"


SOURCES = {"agent": from_agent, "check": from_check, "command": from_command}


def memory(folder, megabytes, source):
    project, plan = SOURCES[source](folder, megabytes)
    peak = int(project.read(f"{PEAK} treadle run {plan} 2> /dev/null").split()[-1])
    project.run(f"treadle status | grep -q passed && {{ {WAS_CUT.format(size=megabytes)}; }}")
    yield Figure(
        f"peak memory, {megabytes:,} MB of {source} output", "the largest process", peak / 1e6, "MB", 80
    )
