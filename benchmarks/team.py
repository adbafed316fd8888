"""Workers and the queue, with many tasks."""

import subprocess
import time

import psutil
from figures import Figure
from growth import Act, growth
from inputs import in_repository
from project import Project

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
COPIES = {
    "tasks": "id = 't' || :n",
    "task_history": "id = NULL, task = 't' || :n",
    "queue": "id = NULL, task = 't' || :n, position = :n",
}
DRAIN = "treadle scheduler run --drain"
ACTS = [
    Act("task list", then="test $(treadle task list | grep -c pending) = {size}"),
    Act("queue list", shows="{size} "),
    Act("worker list", shows="clerk"),
    Act("worker status clerk", shows="clerk"),
    Act("task enqueue clerk plan/more.md", then="treadle task list | grep -q more"),
    # It ends when the task's runner has taken the task over.
    Act("scheduler run --once", shows="t0", then=DRAIN),
    Act("review show t0", shows="t0"),
    Act("review accept t0 clerk --reason fine", shows="accepted"),
]
IDLE_SECONDS = 30


def queued(folder, count):
    """One task is really queued, and the rest are copies of it."""
    roster = {".ai/workers.yaml": ROSTER.format(agent=folder / "agent")}
    project = Project(folder, roster | in_repository({"t0.md": "Work.\n", "more.md": "Work on.\n"}))
    project.run("treadle task enqueue clerk plan/t0.md")
    project.multiply(count, COPIES)
    return project, {}


def tasks(folder, count):
    return growth(folder, count, "tasks", queued, ACTS, rounds=3)


def idle(folder, count):
    """The whole queue waits for one review."""
    project, _ = queued(folder, count)
    project.run(DRAIN)
    command = ["treadle", "scheduler", "run"]
    with subprocess.Popen(command, cwd=project.repo, env=project.env, stdout=subprocess.DEVNULL) as scheduler:
        time.sleep(3)
        process = psutil.Process(scheduler.pid)
        before = sum(process.cpu_times()[:2])
        time.sleep(IDLE_SECONDS)
        used = sum(process.cpu_times()[:2]) - before
        alive = scheduler.poll() is None
        project.run("treadle scheduler stop")
    assert alive, "the scheduler ended by itself"
    basis = f"{used:.2f} s of CPU in {IDLE_SECONDS} s"
    yield Figure(f"an idle scheduler, {count:,} tasks", basis, 100 * used / IDLE_SECONDS, "% of a core")
