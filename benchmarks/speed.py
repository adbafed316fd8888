"""Times treadle against a yardstick, side by side in one run. Usage: speed.py [ROW...]

Each figure is the best of several whole-process wall times. Every timed run starts from a fresh
copy of the same repository, and is checked for having done its work.
"""

import math
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import permutations
from pathlib import Path

TREADLE = str(Path(sys.executable).with_name("treadle"))
REPORT = "printf 'STATUS: PASS\\nNEXT_PROMPT_SAFE: yes\\n'"
#: Reads its prompt, and changes four files.
INSTANT_AGENT = f"""#!/bin/sh
while read -r line; do :; done
for n in 0 1 2 3; do echo "$TREADLE_STEP" >> "src/d0/f$n.txt"; done
{REPORT}
"""
SLEEPING_AGENT = f"""#!/bin/sh
sleep "$NAP"
mkdir -p out && echo done > "out/$TREADLE_STEP"
{REPORT}
"""
PROMPT = """---
id: "{n}"
targets: [site]
depends_on: ["{before}"]
commit: "feat: add bed {n}"
verify:
  files_exist: [beds/{n}.html]
  commands: [{{exec: make, args: [test], timeout_ms: 60000}}]
---
# Bed {n}

Write the page of bed {n}.
"""
FLOOR = """for step in plan/*.md; do
    TREADLE_STEP=$step "$AGENT" < "$step" > /dev/null && git add -A && git commit -q -m "$step"
done"""


class Bench:
    def __init__(self, folder, files, steps, agent):
        self.folder, self.steps = folder, len(steps)
        self.agent = folder / "agent"
        self.agent.write_text(agent)
        self.agent.chmod(0o755)
        (folder / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n"
        )
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "AGENT": str(self.agent)}
        self.template = folder / "template"
        contents = {f"src/d{n // 50}/f{n % 50}.txt": f"file {n}\n" for n in range(files)}
        for name, text in (contents | {f"plan/{name}": text for name, text in steps.items()}).items():
            (self.template / name).parent.mkdir(parents=True, exist_ok=True)
            (self.template / name).write_text(text)
        self.shell("git init -q -b main && git add -A && git commit -q -m start && git gc -q", self.template)

    def shell(self, command, cwd):
        done = subprocess.run(command, shell=True, cwd=cwd, env=self.env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def seconds(self, command, cwd):
        start = time.perf_counter()
        self.shell(command, cwd)
        return time.perf_counter() - start

    def time(self, command):
        repo = self.folder / "repo"
        shutil.rmtree(repo, ignore_errors=True)
        self.shell("cp -a template repo", self.folder)
        time.sleep(1.1)  # git reads again any file that is as new as its index
        self.shell("git status --short && sync", repo)
        seconds = self.seconds(command, repo)
        assert int(self.shell("git rev-list --count HEAD", repo)) == self.steps + 1
        return seconds

    def treadle(self, flags=""):
        return self.time(f"{TREADLE} run plan --agent cmd:{self.agent} {flags}")


def against_floor(folder, files, rounds):
    steps = {
        f"{n + 10}-implement-s{n}.md": '---\nallowed_paths: ["src/d0/**"]\n---\nWork.\n' for n in range(20)
    }
    bench = Bench(folder, files, steps, INSTANT_AGENT)
    pairs = [(bench.treadle(), bench.time(FLOOR)) for _ in range(rounds)]
    return (*map(min, zip(*pairs, strict=True)), "the floor")


def lane_steps(needs):
    front = '---\nid: {0}\ndepends_on: [{1}]\nallowed_paths: ["out/{0}"]\nenv: {{NAP: "{2}"}}\n---\nWork.\n'
    return {f"{n + 1}-{step[0]}.md": front.format(*step) for n, step in enumerate(needs)}


def chains(folder, files):
    """Eight chains of three steps. Each has the same three durations, in another order."""
    orders = list(permutations((0.5, 1.5, 4)))
    steps = [
        (f"c{chain}-{at}", f"c{chain}-{at - 1}" if at else "", seconds)
        for chain in range(8)
        for at, seconds in enumerate(orders[chain % len(orders)])
    ]
    bench = Bench(folder, files, lane_steps(steps), SLEEPING_AGENT)
    return min(bench.treadle("-j 8") for _ in range(3)), 6, "the longest chain"


def wide(folder):
    bench = Bench(folder, 200, lane_steps([(f"s{n}", "", 1) for n in range(200)]), SLEEPING_AGENT)
    return min(bench.treadle("-j 16") for _ in range(3)), math.ceil(200 / 16), "13 rounds of 1 s"


def reading(folder, command):
    """A command that only reads a packet of 1,000 prompts, against the start of Python."""
    prompts = {f"prompts/{n:04}_bed.prompt.md": PROMPT.format(n=n, before=n - 1) for n in range(1, 1001)}
    prompts["prompts/0001_bed.prompt.md"] = prompts["prompts/0001_bed.prompt.md"].replace('["0"]', "[]")
    manifest = "---\nprovider: simulated\nrepos: {site: {path: .., default: true}}\n---\n"
    bench = Bench(folder, 200, {"prompt_runner_packet.md": manifest, **prompts}, INSTANT_AGENT)
    return against_python(bench, f"{command} plan")


def validating(folder):
    front = '---\nallowed_paths: ["src/d0/**"]\nverify: make test\n---\nWork.\n'
    bench = Bench(folder, 200, {f"{n}-implement-s{n}.md": front for n in range(1, 1001)}, INSTANT_AGENT)
    return against_python(bench, "validate plan --agent simulated")


def stored(folder, count):
    """One real run of five steps is stored, and then copied."""
    bench = Bench(folder, 200, {f"{n}-implement-s{n}.md": "Work.\n" for n in range(1, 6)}, INSTANT_AGENT)
    bench.shell(f"{TREADLE} run plan --agent cmd:{bench.agent}", bench.template)
    with closing(sqlite3.connect(folder / ".local/state/treadle/journal.db")) as db, db:
        for table, key in (("runs", "id"), ("steps", "run"), ("attempts", "run")):
            db.execute(f"CREATE TEMP TABLE one AS SELECT * FROM {table}")
            for number in range(count - 1):
                db.execute(f"UPDATE one SET {key} = ?", (f"r{number:05}",))
                db.execute(f"INSERT INTO {table} SELECT * FROM one")
            db.execute("DROP TABLE one")
    return bench


def looking(folder, command):
    return against_python(stored(folder, 1000), command)


def detaching(folder, stop):
    bench = Bench(folder, 200, lane_steps([("nap", "", 600)]), SLEEPING_AGENT)
    start = f"run plan --agent cmd:{bench.agent} --detach"
    if stop:
        return against_python(bench, "stop", before=f"{TREADLE} {start} && sleep 0.5")
    return against_python(bench, start, after=f"{TREADLE} stop")


def against_python(bench, arguments, before=":", after=":"):
    pairs = []
    for _ in range(15):
        bench.shell(before, bench.template)
        ours = bench.seconds(f"exec {TREADLE} {arguments}", bench.template)
        bench.shell(after, bench.template)
        pairs.append((ours, bench.seconds(f"exec {sys.executable} -c pass", bench.template)))
    return (*map(min, zip(*pairs, strict=True)), "Python's start")


ROWS = {
    "small": ("20 scoped steps, 200 files", lambda folder: against_floor(folder, 200, 7)),
    "large": ("20 scoped steps, 50,000 files", lambda folder: against_floor(folder, 50_000, 3)),
    "chains": ("8 chains of 3 steps, -j 8, 200 files", lambda folder: chains(folder, 200)),
    "large-chains": ("8 chains of 3 steps, -j 8, 50,000 files", lambda folder: chains(folder, 50_000)),
    "wide": ("200 independent steps of 1 s, -j 16", wide),
    "validate": ("validate, 1,000 steps", validating),
    "lint": ("packet lint, 1,000 prompts", lambda folder: reading(folder, "packet lint")),
    "plan": ("plan, 1,000 prompts", lambda folder: reading(folder, "plan")),
    "status": ("status, 1,000 stored runs", lambda folder: looking(folder, "status")),
    "list": ("list, 1,000 stored runs", lambda folder: looking(folder, "list")),
    "detach": ("run --detach", lambda folder: detaching(folder, stop=False)),
    "stop": ("stop", lambda folder: detaching(folder, stop=True)),
}

if __name__ == "__main__":
    for row in sys.argv[1:] or ROWS:
        title, measure = ROWS[row]
        with tempfile.TemporaryDirectory() as scratch:
            ours, yardstick, name = measure(Path(scratch))
        print(f"{title:<44} {ours:6.3f} s = {ours / yardstick:.2f} x {name} ({yardstick:.3g} s)", flush=True)
