"""Named workers' tasks: giving them out, and looking at them."""

import os
from pathlib import Path
from typing import NamedTuple

from treadle.api import StrPath
from treadle.api.project import project_of, project_root
from treadle.git.locate import claim_id
from treadle.journal import tasks
from treadle.journal.desk import Desk
from treadle.journal.tasks import Entry, TaskStatus
from treadle.plan.errors import Problem, Refused, suggest
from treadle.team import items


class TaskDetail(NamedTuple):
    task: TaskStatus
    #: Its file, as it was when it was assigned.
    text: str
    history: list[Entry]


def find(desk: Desk, name: str, repo: StrPath | None) -> TaskStatus:
    project = str(project_of(desk, repo))
    if found := tasks.task(desk.db, project, name):
        return found
    known = (task.id for task in tasks.of_project(desk.db, project))
    raise Refused(Problem(f"this project has no task {name!r}", suggest(name, known)))


def list_tasks(worker: str | None = None, *, repo: StrPath | None = None) -> list[TaskStatus]:
    """Oldest first."""
    with items.looking() as desk:
        root = project_of(desk, repo)
        found = [task for task in tasks.of_project(desk.db, str(root)) if worker in (None, task.worker)]
    if worker and not found:
        from treadle.formats.workers import read_roster

        read_roster(root).worker(worker)
    return found


def show(name: str, *, repo: StrPath | None = None) -> TaskDetail:
    with items.looking() as desk:
        history = tasks.history(desk.db, task := find(desk, name, repo))
    text = [entry.value["text"] for entry in history if entry.kind == "snapshot"][-1]
    return TaskDetail(
        task, text, [entry for entry in history if "run" in entry.value and entry.kind != "evidence"]
    )


def assign(worker: str, file: StrPath, *, enqueue: bool = False, repo: StrPath | None = None) -> TaskStatus:
    """It becomes the worker's task. If the worker has one, and always with `enqueue`, it joins its queue."""
    from treadle.formats.assignment import task_plan
    from treadle.formats.workers import read_roster
    from treadle.team import snapshots

    roster = read_roster(project_root(repo))
    roster.worker(worker)
    path = Path(file).expanduser()
    path = (path if path.exists() or repo is None else roster.root / path).resolve()
    text = _read(path, roster.root)
    columns = {"worker": worker, "source": os.path.relpath(path, roster.root), "runtime": None, "run": None}
    with items.changing(create=True) as desk:
        project = str(project_of(desk, repo))
        if not (task := tasks.task(desk.db, project, path.stem)):
            task = desk.add_task(
                project, path.stem, phase="pending", checkout=claim_id(roster.root), **columns
            )
        elif task.phase != "canceled":
            cancel = "" if task.phase == "accepted" else f", or: treadle task cancel {task.id}"
            hint = f"give the file another name{cancel}"
            raise Refused(Problem(f"there is a task {task.id} already, which is {task.phase}", hint))
        else:  # a branch with work on it stays that worker's
            task = desk.task(
                task, **columns, **({} if task.worker == worker else {"branch": None, "base": None})
            )
        # What its agent lacks blocks its start, where another can be chosen.
        if problems := [p for p in task_plan(roster, task, text)[1] if p.kind != "capability"]:
            raise Refused(*problems)
        snapshots.store(desk, task, text)
        if not enqueue and not tasks.current(desk.db, project, worker):
            return desk.move(task, "assigned", current=True)
        items.add_task(desk, task)
        return desk.move(task, "pending")


def _read(path: Path, root: Path) -> str:
    from treadle.formats.files import Files
    from treadle.formats.names import EXTENSIONS
    from treadle.formats.schema import Invalid
    from treadle.formats.workers import name

    files = Files()
    reader = files.reader(path)
    try:
        text = files.text(path)
        if not path.name.lower().endswith(EXTENSIONS):
            raise reader.problem(0, "a task is a .md or .pg file")
        if not path.is_relative_to(root):
            raise reader.problem(0, f"a task's file must be inside {root}")
        name(path.stem)
    except ValueError as error:
        reader.problem(0, f"its name is the task's id, and {error.args[0]}", *error.args[1:])
    except Invalid:
        pass
    if files.problems:
        raise Refused(*files.problems)
    return text
