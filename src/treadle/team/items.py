"""The life of an item in the queue: pending, running, and then done or failed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from treadle.journal import queries, queue, tasks
from treadle.journal.database import connect
from treadle.journal.desk import Desk
from treadle.journal.queue import Item
from treadle.journal.tasks import Phase, TaskStatus
from treadle.plan.errors import Problem, Refused
from treadle.process import bell, locks
from treadle.team import presence

Ending = Literal["passed", "failed", "blocked", "stopped"]
_PHASES: dict[Ending, Phase] = {
    "passed": "awaiting_review",
    "failed": "failed",
    "blocked": "blocked",
    "stopped": "paused",
}


@contextmanager
def looking(*, create: bool = False) -> Iterator[Desk]:
    """The journal, in which no item is running without a runner."""
    with connect(create=create) as db:
        desk = Desk(db)
        if queue.abandoned(db):
            with desk.together():
                settle(desk)
        yield desk


@contextmanager
def changing(*, create: bool = False) -> Iterator[Desk]:
    """One transaction, during which no scheduler starts anything. Afterwards they all look."""
    with looking(create=create) as desk, desk.together(durable=True):
        yield desk
    presence.wake()


def settle(desk: Desk) -> None:
    """Only an item that its runner never began may start again unasked."""
    for item in queue.abandoned(desk.db):
        if item.started_at:
            end(desk, item, "failed", "its runner died")
        else:
            put_back(desk, item)


def add_task(desk: Desk, task: TaskStatus, *, first: bool = False) -> Item:
    drop_task(desk, task)
    where = {"project": task.project, "worker": task.worker, "task": task.id, "run": task.run}
    title = f"{task.worker}: {task.id}"
    return desk.add_item(
        kind="task", title=title, line=queue.line_of(task.project, task.worker), first=first, **where
    )


def drop_task(desk: Desk, task: TaskStatus) -> None:
    for item in queue.items(desk.db, project=task.project, task=task.id):
        desk.drop_item(ended(item))


def ended(item: Item) -> Item:
    if item.state == "running":
        raise Refused(Problem(f"{item} is running", f"wait for it, or: treadle queue stop {item.id}"))
    return item


def put_back(desk: Desk, item: Item) -> Item:
    if item.task and desk.move(desk.read_task(item.project, item.task), "pending").current:
        desk.item(item, position=desk.position(first=True))  # its worker can take no other before it
    return desk.item(
        item, state="pending", reason=None, queued_at=time.time(), started_at=None, ended_at=None
    )


def end(desk: Desk, item: Item, ending: Ending, reason: str | None) -> None:
    desk.item(item, state="done" if ending == "passed" else "failed", reason=reason, ended_at=time.time())
    if item.task:
        desk.move(desk.read_task(item.project, item.task), _PHASES[ending], reason)
        if ending == "stopped":
            desk.drop_item(item)
    elif item.run and ending == "failed":
        row, again = queries.run_row(desk.db, item.run), f"treadle queue requeue {item.id}"
        if row and not row["start"]:  # a run that has a past keeps what it last came to
            desk.of_run(item.run).run(state="failed", reason=f"it could not start: {reason}", next=again)


def requeue(desk: Desk, item: Item) -> Item:
    task = tasks.task(desk.db, item.project, item.task)
    if task and task.phase not in ("pending", "failed"):
        raise Refused(Problem(f"the task {task.id} is {task.phase}", f"see: treadle task show {task.id}"))
    return put_back(desk, ended(item))


def stop(item: Item, grace: float | None = None) -> None:
    """Return once its runner has ended. Programs get `grace` seconds between SIGTERM and SIGKILL."""
    while locks.is_held(queue.lock(item.id)):  # again and again, since it may not be listening yet
        bell.ring(queue.bell(item.id), f"{'' if grace is None else grace}!".encode())
        time.sleep(0.05)
