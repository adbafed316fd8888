"""Times commands on an input, and on one ten times its size. Usage: scale.py [ROW...]

Each is run once. CPU time, which includes git's, is given too, since a busy machine changes it less.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

from speed import INSTANT_AGENT, PROMPT, REPORT, TREADLE, Bench, stored

SLICE = '---\nallowed_paths: ["src/d0/**"]\nverify: "true"\n---\nWork.\n'
RUN = "run PLAN --agent cmd:$AGENT"
READING = ["plan PLAN", "plan PLAN --graph", "validate PLAN --agent simulated"]
AFTERWARDS = ["status", "status --json", "events", "logs", "diff", "report", "audit"]


def slices(size):
    return {f"{n}-implement-s{n}.md": SLICE for n in range(1, size + 1)}, "plan"


def packet(size):
    prompts = {f"prompts/{n:05}_bed.prompt.md": PROMPT.format(n=n, before=n - 1) for n in range(1, size + 1)}
    prompts["prompts/00001_bed.prompt.md"] = prompts["prompts/00001_bed.prompt.md"].replace('["0"]', "[]")
    manifest = "---\nprovider: simulated\nrepos: {site: {path: .., default: true}}\n---\n"
    return {"prompt_runner_packet.md": manifest, **prompts}, "plan"


def checklist(size):
    return {"TODO.md": "".join(f"- [ ] Add bed {n}\n" for n in range(size))}, "plan/TODO.md"


def pipeline(size):
    stages = [{"type": "exec", "options": {"cmds": [f"echo {n} >> src/d0/f0.txt"]}} for n in range(size)]
    return {"p.yaml": json.dumps({"stages": stages})}, "plan/p.yaml"


def of_plan(make, commands):
    def prepare(folder, size):
        files, plan = make(size)
        return Bench(folder, 200, files, INSTANT_AGENT), {c: c.replace("PLAN", plan) for c in commands}

    return prepare


def of_one_step(code, commands):
    def prepare(folder, size):
        step = {"1-implement-s.md": SLICE.replace("src/d0", "src")}
        bench = Bench(folder, 200, step, f"#!/bin/sh\n{code.format(size)}\n{REPORT}\n")
        return bench, {c: c.replace("PLAN", "plan") for c in commands}

    return prepare


def of_runs(folder, size):
    commands = ["status", "list", "list --json", "fleet", "fleet --json", "events", "report"]
    return stored(folder, size), dict(zip(commands, commands, strict=True))


MANY_FILES = "mkdir src/new; for n in $(seq {}); do echo $n > src/new/$n; done"
MUCH_OUTPUT = "echo x > src/x; yes 'a line of output' | head -c {}000000 >&2"
ROWS = {
    "slices": ("slices", 1000, of_plan(slices, READING)),
    "packet": ("prompts", 1000, of_plan(packet, READING)),
    "list": ("list items", 1000, of_plan(checklist, READING)),
    "pipeline": ("stages", 900, of_plan(pipeline, READING)),
    "run": ("slices", 100, of_plan(slices, [RUN, *AFTERWARDS, "run PLAN"])),
    "run-list": ("list items", 100, of_plan(checklist, [RUN])),
    "run-pipeline": ("stages", 100, of_plan(pipeline, [RUN, "artifacts"])),
    "stored": ("stored runs", 1000, of_runs),
    "files": ("changed files", 2000, of_one_step(MANY_FILES, [RUN, "diff", "report"])),
    "output": ("MB of output", 100, of_one_step(MUCH_OUTPUT, [RUN, "logs"])),
}


def measure(prepare, size):
    """The wall time and the CPU time of each command."""
    with tempfile.TemporaryDirectory() as scratch:
        bench, commands = prepare(Path(scratch), size)
        for name, command in commands.items():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            wall = bench.seconds(f"{TREADLE} {command} > /dev/null", bench.template)
            yield name, (wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


if __name__ == "__main__":
    for row in sys.argv[1:] or ROWS:
        unit, size, prepare = ROWS[row]
        small, large = dict(measure(prepare, size)), dict(measure(prepare, 10 * size))
        print(f"{size:,} and {10 * size:,} {unit}")
        for name, (wall, cpu) in large.items():
            ratios = f"{wall / small[name][0]:5.1f} x   (CPU {cpu:.2f} s, {cpu / small[name][1]:.1f} x)"
            print(f"  {name:<34} {small[name][0]:7.2f} s {wall:7.2f} s = {ratios}", flush=True)
