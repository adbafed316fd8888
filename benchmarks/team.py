"""Times the queue at 100 and at 10,000 tasks, and an idle scheduler. Usage: team.py

`dispatch` is a whole `scheduler run --once`, which ends when the task's runner has taken it over.
"""

import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
from speed import INSTANT_AGENT, TREADLE, Bench

ROSTER = """version: 1
project: {{id: bench, name: Bench}}
workers:
  clerk:
    display_name: Clerk
    role: Works.
    runtime: cmd:{agent}
    branch: {{prefix: work/clerk}}
    worktree: {{default: .}}
"""
ROUNDS = 7
IDLE_SECONDS = 30


def fill(folder, count):
    """One task is really queued, and its rows are copied."""
    bench = Bench(folder, 200, {"t0.md": "Work.\n"}, INSTANT_AGENT)
    (bench.template / ".ai").mkdir()
    (bench.template / ".ai/workers.yaml").write_text(ROSTER.format(agent=bench.agent))
    bench.shell(f"{TREADLE} task enqueue clerk plan/t0.md", bench.template)
    changes = {
        "tasks": "id = 't' || :n",
        "task_history": "id = NULL, task = 't' || :n",
        "queue": "id = NULL, task = 't' || :n, position = :n",
    }
    with closing(sqlite3.connect(folder / ".local/state/treadle/journal.db")) as db, db:
        for table, change in changes.items():
            db.execute(f"CREATE TEMP TABLE one AS SELECT * FROM {table}")
            for number in range(1, count):
                db.execute(f"UPDATE one SET {change}", {"n": number})
                db.execute(f"INSERT INTO {table} SELECT * FROM one")
            db.execute("DROP TABLE one")
    assert bench.shell(f"{TREADLE} task list", bench.template).count("pending") == count
    return bench


def listing(bench):
    return min(bench.seconds(f"exec {TREADLE} task list", bench.template) for _ in range(ROUNDS))


def dispatch(bench):
    times = []
    for number in range(ROUNDS):
        times.append(bench.seconds(f"exec {TREADLE} scheduler run --once", bench.template))
        bench.shell(f"{TREADLE} scheduler run --drain", bench.template)
        bench.shell(f"{TREADLE} review accept t{number} clerk --reason fine", bench.template)  # so it passed
    return min(times)


def idle(bench):
    """The share of a core that a scheduler uses while the whole queue waits for one review."""
    bench.shell(f"{TREADLE} scheduler run --drain", bench.template)
    command = [TREADLE, "scheduler", "run"]
    with subprocess.Popen(command, cwd=bench.template, env=bench.env, stdout=subprocess.DEVNULL) as scheduler:
        time.sleep(3)
        process = psutil.Process(scheduler.pid)
        before = sum(process.cpu_times()[:2])
        time.sleep(IDLE_SECONDS)
        used = sum(process.cpu_times()[:2]) - before
        bench.shell(f"{TREADLE} scheduler stop", bench.template)
    return used / IDLE_SECONDS


if __name__ == "__main__":
    for count in (100, 10_000):
        with tempfile.TemporaryDirectory() as scratch:
            bench = fill(Path(scratch), count)
            print(f"task list, {count:>6,} tasks  {listing(bench):6.3f} s", flush=True)
            print(f"dispatch,  {count:>6,} tasks  {dispatch(bench):6.3f} s", flush=True)
            print(f"idle,      {count:>6,} tasks  {idle(bench):6.2%} of a core", flush=True)
