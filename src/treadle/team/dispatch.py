"""Which items may start now. All of this happens in one transaction, so two schedulers never agree to one."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from treadle.formats.files import Files
from treadle.formats.promptgrinder import Scheduler
from treadle.formats.settings import agent_spec, read_config
from treadle.formats.workers import read_roster
from treadle.git.locate import private_dir
from treadle.journal import queue, tasks
from treadle.journal.desk import Desk
from treadle.journal.queue import Item
from treadle.plan.errors import Problem, Refused
from treadle.process import locks


class Dispatch:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.running = queue.items(desk.db, state="running")
        self._roster, self._limits = cache(read_roster), cache(_limits)

    def claim(self, item: Item) -> tuple[Item, int]:
        """Mark it as running, and give its lock. Raises `Refused` with what it has to wait for."""
        if busy := next((other for other in self.running if other.line == item.line), None):
            raise _waits(f"{busy} is running")
        if item.kind == "task":
            item = self._placed(item)
        for place in item.places:
            self._check_place(item, place)
        if item.project:
            self._check_limits(item, self._limits(Path(item.project)))
        queue.folder().mkdir(mode=0o700, exist_ok=True)
        lock = locks.hold(queue.lock(item.id))
        item = self.desk.item(item, state="running", agents=item.agents, places=item.places)
        if item.task:
            self.desk.move(self.desk.read_task(item.project, item.task), "starting", current=True)
        self.running.append(item)
        return item, lock

    def _placed(self, item: Item) -> Item:
        task = self.desk.read_task(item.project, item.task)
        if (other := tasks.current(self.desk.db, task.project, task.worker)) and other.id != task.id:
            raise _waits(f"{task.worker} has the task {other.id}, which is {other.phase}")
        roster = self._roster(Path(task.project))
        agent = agent_spec(task.runtime or roster.worker(task.worker).runtime).name
        return item._replace(agents=[agent], places=[str(roster.worktree(task.worker))])

    def _check_place(self, item: Item, place: str) -> None:
        if busy := next((other for other in self.running if place in other.places), None):
            raise _waits(f"{busy} is running in {place}")
        holder = tasks.holder(self.desk.db, place)
        if holder and (holder.project, holder.id) != (item.project, item.task):
            hint = f"finish it: treadle task retry {holder.id}; or clear it: treadle task cancel {holder.id}"
            raise _waits(f"the task {holder.id} is {holder.phase}, and has its work in {place}", hint)
        if is_taken(place):
            raise _waits(f"another run is at work in {place}")

    def _check_limits(self, item: Item, limits: Scheduler) -> None:
        limit = limits.project_concurrency or 0
        if 0 < limit <= sum(other.project == item.project for other in self.running):
            raise _waits(f"the project is at its limit of {limit}")
        for agent in item.agents:
            limit = limits.runtime_concurrency.get(agent, 0)
            if 0 < limit <= sum(agent in other.agents for other in self.running):
                raise _waits(f"the agent {agent} is at its limit of {limit}")


def in_turn(desk: Desk) -> list[Item]:
    """The head of each line: commands and runs as they were queued, and then the workers by name."""
    return sorted(queue.heads(desk.db), key=lambda item: (item.worker or "", item.position))


def is_taken(place: str) -> bool:
    """Whether a run has a checkout, be it from the queue or not."""
    with suppress(OSError):
        return locks.is_held(private_dir(Path(place)) / "run.lock")
    return False


def _waits(why: str, hint: str | None = None) -> Refused:
    return Refused(Problem(why, hint))


def _limits(root: Path) -> Scheduler:
    files = Files()
    limits = read_config(files, root, folder=False).scheduler
    if files.problems:
        raise Refused(*files.problems)
    return limits
