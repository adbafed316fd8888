"""The queue: adding to it, arranging it, and serving it."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from treadle.api import StrPath
from treadle.api.project import project_of
from treadle.journal import queue
from treadle.journal.database import connect
from treadle.journal.desk import Desk
from treadle.journal.queue import Item, ItemState
from treadle.plan.errors import Problem, Refused
from treadle.team import items, presence

if TYPE_CHECKING:
    from treadle.team.scheduler import Until


class Served(NamedTuple):
    """The items that a scheduler started, and those that it saw fail."""

    started: list[int]
    failed: list[int]


def counts() -> dict[ItemState, int]:
    """How many items are in each state. It writes nothing."""
    with connect() as db:
        return queue.counts(db)


def schedulers() -> int:
    return len(presence.schedulers())


def scheduler_log() -> str:
    return str(presence.log())


def list_items(worker: str | None = None, *, repo: StrPath | None = None) -> list[Item]:
    """Every item in order, or what one worker of this project has yet to start."""
    with items.looking() as desk:
        if worker is None:
            return queue.items(desk.db)
        from treadle.formats.workers import read_roster

        (roster := read_roster(project_of(desk, repo))).worker(worker)
        return queue.items(desk.db, state="pending", line=queue.line_of(str(roster.root), worker))


def add(command: str) -> Item:
    """Queue a shell command. Commands run one at a time, in the scheduler's folder and environment."""
    if not command.strip():
        raise Refused(Problem("the command is blank"))
    try:
        command.encode()
    except UnicodeEncodeError:
        raise Refused(Problem("the command is not UTF-8", "put it in a script, and queue that")) from None
    with items.changing(create=True) as desk:
        return desk.add_item(kind="command", title=command, line=queue.COMMANDS)


def reorder(word: str, position: int, *, worker: str | None = None, repo: StrPath | None = None) -> Item:
    """Move a pending item within its line: the commands, a worker's tasks, or a checkout's runs."""
    with items.changing() as desk:
        item = _find(desk, word, worker, repo)
        line = queue.items(desk.db, state="pending", line=item.line)
        if item not in line:
            raise Refused(Problem(f"{item} is {item.state}, and only a pending one can be moved"))
        if not 0 < position <= len(line):
            raise Refused(Problem(f"its position can be 1 to {len(line)}, not {position}"))
        order = [other for other in line if other != item]
        order.insert(position - 1, item)
        if order[0] != line[0] and line[0].task and desk.read_task(line[0].project, line[0].task).current:
            raise Refused(Problem(f"{line[0]} stays first: its worker is in the middle of it"))
        for one, slot in zip(order, line, strict=True):
            if one != slot:
                desk.item(one, position=slot.position)
        return queue.items(desk.db, id=item.id)[0]


def remove(word: str, *, worker: str | None = None, repo: StrPath | None = None) -> list[Item]:
    """Take an item out. A task that was waiting is then canceled."""
    return _remove(lambda desk: [items.ended(_find(desk, word, worker, repo))])


def clear(states: Sequence[ItemState] = ("done", "failed")) -> list[Item]:
    """Take out every item in these states. Running ones are stopped first."""
    pending = _remove(lambda desk: queue.items(desk.db, state="pending")) if "pending" in states else []
    running = [item for item in list_items() if item.state == "running" and "running" in states]
    for item in running:
        items.stop(item)
    ended = _remove(
        lambda desk: [i for i in queue.items(desk.db) if i.state in states and i.state != "running"]
    )
    return pending + ended


def _remove(choose: Callable[[Desk], list[Item]]) -> list[Item]:
    with items.changing() as desk:
        for item in (chosen := choose(desk)):
            desk.drop_item(item)
            if item.task and item.state == "pending":
                task = desk.read_task(item.project, item.task)
                # One that has work in a worktree keeps it, until it is resumed or canceled by name.
                desk.move(task, "paused" if task.holds else "canceled", current=task.holds)
        return chosen


def requeue(word: str | None = None, *, done: bool = False, repo: StrPath | None = None) -> list[Item]:
    """Make one item pending again, or every failed one. With `done`, finished commands and runs too."""
    with items.changing() as desk:
        if word:
            return [items.requeue(desk, _find(desk, word, None, repo))]
        found = []
        for item in queue.items(desk.db):
            if item.state == "failed" or (done and item.state == "done"):
                with suppress(Refused):  # a task that needs a person, or has passed
                    found.append(items.requeue(desk, item))
        return found


def set_state(word: str, state: ItemState, *, repo: StrPath | None = None) -> Item:
    if state == "running":
        cause = "an item is running only while its runner lives"
        raise Refused(Problem(cause, "start it: treadle queue run"))
    with items.changing() as desk:
        item = items.ended(_find(desk, word, None, repo))
        if state == "pending":
            return items.requeue(desk, item)
        if item.task:
            raise Refused(Problem(f"{item} has its task's state", f"see: treadle task show {item.task}"))
        return desk.item(item, state=state, reason="set by hand")


def stop_item(word: str, *, repo: StrPath | None = None) -> Item:
    """Stop a running item, and return once it has ended."""
    with items.looking() as desk:
        items.stop(item := _find(desk, word, None, repo))
        return queue.item(desk.db, id=item.id) or item._replace(state="failed", reason="paused")


def withdraw(run: str) -> None:
    """Keep a queued run from starting."""
    while True:
        with items.changing() as desk:
            for item in queue.items(desk.db, run=run, state="pending"):
                desk.drop_item(item)
                if item.task:
                    desk.move(desk.read_task(item.project, item.task), "paused")
            running = queue.item(desk.db, run=run, state="running")
        if not running:
            return
        items.stop(running)


def stop_schedulers() -> int:
    """Returns how many there were. Items that are running go on."""
    return presence.stop_all()


def schedule(
    until: "Until" = "stopped",
    *,
    interval: float = 1,
    halts: bool = False,
    detach: bool = False,
    say: Callable[[str], None] = lambda _: None,
) -> Served:
    """Serve the queue. With `halts`, a failed command ends that. With `detach`, this returns at once."""
    if not 0 < interval <= 86400:
        raise Refused(Problem("the interval must be more than 0, and at most a day"))
    if detach:
        from treadle.process.daemon import start_runner
        from treadle.process.keeper import QUEUE_RUNNER

        with connect(create=True):
            request = {"until": until, "interval": interval, "halts": halts}
        if not start_runner(json.dumps(request).encode(), module=QUEUE_RUNNER):
            raise RuntimeError("the detached scheduler died before it started")
        return Served([], [])
    from treadle.team.scheduler import Scheduler

    (scheduler := Scheduler(say, until, interval, halts)).serve()
    return Served(scheduler.started, scheduler.failed)


def _find(desk: Desk, word: str, worker: str | None, repo: StrPath | None) -> Item:
    """`word` is a task of this project, an item's number, or a run's id."""
    found = None
    with suppress(Refused):
        found = queue.item(desk.db, project=str(project_of(desk, repo)), task=word)
    numbered = queue.item(desk.db, id=word.removeprefix("item-")) if worker is None else None
    if found and numbered and found != numbered:
        hint = f"write item-{word} for {numbered}, or item-{found.id} for the task"
        raise Refused(Problem(f"{word} is both a task and an item's number", hint))
    found = found or numbered or queue.item(desk.db, run=word)
    if not found or worker not in (None, found.worker):
        where = f"the queue of {worker}" if worker else "the queue"
        raise Refused(Problem(f"there is no {word!r} in {where}", "see: treadle queue list"))
    return found
