"""Named workers: where each stands, and starting, pausing and freeing one."""

import time
from pathlib import Path
from typing import NamedTuple

from treadle.api import StrPath
from treadle.api.options import parsed
from treadle.api.project import project_of
from treadle.api.tasks import find
from treadle.formats.settings import agent_spec
from treadle.formats.workers import ProjectKeys, Roster, Worker, read_roster
from treadle.journal import queries, queue, tasks
from treadle.journal.desk import Desk
from treadle.journal.queue import Item
from treadle.journal.tasks import Phase, TaskStatus
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan
from treadle.team import items
from treadle.team.dispatch import Dispatch

_BUSY = ("starting", "executing")
_STUCK = ("paused", "blocked", "failed")


class WorkerStatus(NamedTuple):
    id: str
    project: ProjectKeys
    definition: Worker
    #: `idle`, or the phase of its task.
    state: str
    task: TaskStatus | None
    #: How many tasks wait for it.
    queued: int


class Claim(NamedTuple):
    """An item that is this process's to run, and its lock."""

    item: Item
    lock: int


def list_workers(*, repo: StrPath | None = None) -> list[WorkerStatus]:
    with items.looking() as desk:
        roster = read_roster(project_of(desk, repo))
        return [_status(desk, roster, name) for name in sorted(roster.workers)]


def status(worker: str, *, repo: StrPath | None = None) -> WorkerStatus:
    with items.looking() as desk:
        return _status(desk, read_roster(project_of(desk, repo)), worker)


def _status(desk: Desk, roster: Roster, name: str) -> WorkerStatus:
    task = tasks.current(desk.db, str(roster.root), name)
    state = task.phase if task and task.phase not in ("pending", "assigned") else "idle"
    queued = queue.length(desk.db, queue.line_of(str(roster.root), name))
    return WorkerStatus(name, roster.project, roster.worker(name), state, task, queued)


def preview(worker: str, *, runtime: str | None = None, repo: StrPath | None = None) -> tuple[Plan, str]:
    """The plan that `start` would run, and its branch. Nothing is changed."""
    from treadle.formats.assignment import branch_of
    from treadle.team.shift import load

    with items.looking() as desk:
        roster = read_roster(project_of(desk, repo))
        task = _next_task(desk, roster, worker)
        return load(desk, roster, task._replace(runtime=runtime or task.runtime)), branch_of(roster, task)


def start(worker: str, *, runtime: str | None = None, repo: StrPath | None = None) -> Claim | None:
    """Claim the worker's task, or else the head of its queue. `None` if it is at work already."""
    with items.changing() as desk:
        task = _next_task(desk, read_roster(project_of(desk, repo)), worker)
        if task.run and task.phase in _STUCK:
            hint = f"go on: treadle worker resume {worker}; or free it: treadle worker reset {worker}"
            raise Refused(Problem(f"{worker} has the task {task.id}, which is {task.phase}", hint))
        return _claim(desk, task, runtime)


def resume(worker: str, *, runtime: str | None = None, repo: StrPath | None = None) -> Claim | None:
    """Claim the worker's paused, blocked or failed task, to go on with its run."""
    with items.changing() as desk:
        task = _status(desk, read_roster(project_of(desk, repo)), worker).task
        if not task or task.phase == "assigned":
            hint = f"start it: treadle worker start {worker}"
            raise Refused(Problem(f"{worker} has nothing to resume", hint))
        return _claim(desk, task, runtime)


def retry(name: str, *, runtime: str | None = None, repo: StrPath | None = None) -> Claim | None:
    """Claim a task that did not pass. If its worker has another by now, it joins the queue instead."""
    with items.changing() as desk:
        task = find(desk, name, repo)
        if task.phase in (*_BUSY, "pending"):
            return None
        if task.phase not in _STUCK:
            cause = f"the task {name} is {task.phase}: only one that failed or paused is retried"
            raise Refused(Problem(cause))
        if task.current or not tasks.current(desk.db, task.project, task.worker):
            return _claim(desk, task, runtime)
        items.add_task(desk, desk.move(_with_runtime(desk, task, runtime), "pending"))
        return None


def _next_task(desk: Desk, roster: Roster, worker: str) -> TaskStatus:
    if task := _status(desk, roster, worker).task:
        return task
    if head := queue.head(desk.db, queue.line_of(str(roster.root), worker)):
        return desk.read_task(head.project, head.task)
    raise Refused(Problem(f"{worker} has no task", f"give it one: treadle task assign {worker} FILE"))


def _with_runtime(desk: Desk, task: TaskStatus, runtime: str | None) -> TaskStatus:
    return desk.task(task, runtime=runtime) if runtime and parsed("--runtime", agent_spec, runtime) else task


def _claim(desk: Desk, task: TaskStatus, runtime: str | None) -> Claim | None:
    from treadle.team.shift import load

    if task.phase in _BUSY:
        return None
    if task.phase == "awaiting_review":
        hint = (
            f"decide: treadle review show {task.id}; or free the worker: treadle worker reset {task.worker}"
        )
        raise Refused(Problem(f"{task.worker} has the task {task.id}, which awaits review", hint))
    load(desk, read_roster(Path(task.project)), task := _with_runtime(desk, task, runtime))
    return Claim(*Dispatch(desk).claim(items.add_task(desk, task, first=True)))


def detach(claim: Claim) -> None:
    """Run it in the background. This returns once its run has started, or raises why it did not."""
    from treadle.team.scheduler import launch

    with items.looking() as desk:
        launch(desk, *claim)
        while (task := desk.read_task(claim.item.project, claim.item.task)).phase == "starting":
            time.sleep(0.05)
            with desk.together():
                items.settle(desk)
        if task.phase == "failed" and tasks.history(desk.db, task)[-2].kind == "starting":
            raise Refused(Problem(str(task.reason)))


def pause(worker: str, *, timeout: float = 10, repo: StrPath | None = None) -> WorkerStatus:
    """Stop its agent: SIGTERM, and after `timeout` seconds SIGKILL. The work stays in its worktree."""
    found = status(worker, repo=repo)
    if not found.task or found.state not in (*_BUSY, "paused"):
        raise Refused(Problem(f"{worker} is {found.state}, so there is nothing to pause"))
    _stop(found.task, timeout)
    return status(worker, repo=repo)


def reset(worker: str, *, repo: StrPath | None = None) -> TaskStatus | None:
    """Free a worker from a task that has ended, and return that. It can still be retried, or reviewed."""
    found = status(worker, repo=repo)
    if found.state in _BUSY:
        raise Refused(Problem(f"{worker} is {found.state}", f"pause it first: treadle worker pause {worker}"))
    if not found.task or found.state == "idle":
        return None
    return _release(found.task, "failed" if found.state == "blocked" else found.task.phase, found.task.reason)


def cancel(name: str, *, timeout: float = 10, repo: StrPath | None = None) -> TaskStatus:
    """Stop a task, or take it out of the queue. What it left in its worktree is kept under a ref."""
    with items.looking() as desk:
        task = find(desk, name, repo)
    if task.phase == "accepted":
        raise Refused(Problem(f"the task {name} has been accepted"))
    if task.phase == "canceled":
        return task
    _stop(task, timeout)
    return _release(task, "canceled", None)


def _release(task: TaskStatus, phase: Phase, reason: str | None) -> TaskStatus:
    """Part a task from the queue, its worktree and its worker. Its next start is a new run."""
    with items.changing() as desk:
        items.drop_task(desk, task)
        task = desk.read_task(task.project, task.id)
    reason = "; ".join(filter(None, [reason, *give_back(task)])) or None
    with items.changing() as desk:
        items.drop_task(desk, task)
        if phase == "awaiting_review":
            return desk.move(task, phase, reason, current=False)
        if row := queries.run_row(desk.db, task.run or ""):  # nothing will go on with it
            state = "stopped" if row["state"] == "waiting" else row["state"]
            desk.of_run(row["id"]).run(state=state, next=f"treadle task show {task.id}")
        return desk.move(task, phase, reason, current=False, run=None)


def give_back(task: TaskStatus) -> list[str]:
    """Free a task's worktree, if it has one still. Returns what was cleared from it."""
    if not task.holds:
        return []
    from treadle.api.waiting import wait_for
    from treadle.team.branches import leave

    with items.looking() as desk:
        return wait_for(leave(desk, task))


def _stop(task: TaskStatus, timeout: float) -> None:
    with items.looking() as desk:
        if item := queue.item(desk.db, project=task.project, task=task.id):
            items.stop(item, timeout)
