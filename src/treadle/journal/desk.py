"""Writing the queue and the tasks to the journal."""

import copy
import os
import time
from sqlite3 import Connection

from treadle.journal import queue, tasks
from treadle.journal.queue import Item
from treadle.journal.recorder import Recorder
from treadle.journal.tasks import Phase, TaskStatus


class Desk(Recorder):
    """A recorder that belongs to no run. Keyword arguments are columns."""

    def __init__(self, db: Connection) -> None:
        super().__init__(db, "")

    def of_run(self, run: str) -> Recorder:
        recorder = copy.copy(self)  # a new one cannot be made during a transaction
        recorder.id = run
        return recorder

    def position(self, *, first: bool) -> int:
        """One that is before all others in the queue, or after them."""
        query = f"SELECT {'min(position) - 1' if first else 'max(position) + 1'} FROM queue"
        return self.db.execute(query).fetchone()[0] or 0

    def add_item(self, *, first: bool = False, **columns: object) -> Item:
        now, position = time.time(), self.position(first=first)
        number = self._insert("queue", {"position": position, "added_at": now, "queued_at": now, **columns})
        return queue.items(self.db, id=number)[0]

    def item(self, item: Item, **columns: object) -> Item:
        self._update("queue", columns, {"id": item.id})
        return queue.items(self.db, id=item.id)[0]

    def drop_item(self, item: Item) -> None:
        self.db.execute("DELETE FROM queue WHERE id = ?", (item.id,))
        for path in (queue.lock, queue.bell, queue.log):
            path(item.id).unlink(missing_ok=True)

    def add_task(self, project: str, name: str, **columns: object) -> TaskStatus:
        now = time.time()
        self._insert(
            "tasks", {"project": project, "id": name, "created_at": now, "updated_at": now, **columns}
        )
        return self.read_task(project, name)

    def read_task(self, project: str | None, name: str | None) -> TaskStatus:
        found = tasks.task(self.db, project, name)
        assert found
        return found

    def task(self, task: TaskStatus, **columns: object) -> TaskStatus:
        self._update(
            "tasks", {"updated_at": time.time(), **columns}, {"project": task.project, "id": task.id}
        )
        return self.read_task(task.project, task.id)

    def move(
        self, task: TaskStatus, phase: Phase, reason: str | None = None, **columns: object
    ) -> TaskStatus:
        with self.together():
            task = self.task(task, phase=phase, reason=reason, **columns)
            self.note(task, phase, worker=task.worker, run=task.run, reason=reason)
        return task

    def rehome(self, old: str, new: str) -> None:
        """Give a project's tasks its new path. A worktree that is gone is taken to have moved with it."""
        with self.together():
            for task in tasks.of_project(self.db, old):
                key: dict[str, object] = {"project": old, "task": task.id}
                self._update("queue", {"project": new, "line": queue.line_of(new, task.worker)}, key)
                self._update("task_history", {"project": new}, key)
                if (worktree := task.worktree) and (worktree == old or not os.path.exists(worktree)):
                    worktree = os.path.normpath(os.path.join(new, os.path.relpath(worktree, old)))
                self._update("tasks", {"project": new, "worktree": worktree}, {"project": old, "id": task.id})

    def note(self, task: TaskStatus, kind: str, **value: object) -> None:
        row = {"project": task.project, "task": task.id, "time": time.time(), "kind": kind, "value": value}
        self._insert("task_history", row)
