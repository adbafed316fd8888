"""Reviews of workers' tasks. A decision is only recorded: nothing is merged or pushed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.api import StrPath
from treadle.api.options import as_words
from treadle.api.tasks import find
from treadle.api.workers import give_back
from treadle.formats.workers import ROSTER, read_roster
from treadle.journal import tasks
from treadle.journal.tasks import Entry, TaskStatus
from treadle.plan.errors import Problem, Refused
from treadle.team import items


class TaskReview(NamedTuple):
    task: TaskStatus
    #: What treadle found each time that the task passed, oldest first.
    evidence: list[Entry]
    #: What was said about the work. None of it was checked.
    statements: list[Entry]
    decisions: list[Entry]


def show(name: str, *, repo: StrPath | None = None) -> TaskReview:
    with items.looking() as desk:
        task = find(desk, name, repo)
        return TaskReview(
            task, *(tasks.history(desk.db, task, k) for k in ("evidence", "statement", "decision"))
        )


def submit(
    name: str,
    worker: str,
    *,
    summary: str,
    validation: Sequence[str],
    changed_paths: Sequence[str] = (),
    commits: Sequence[str] = (),
    repo: StrPath | None = None,
) -> TaskReview:
    """Add a statement to a task's review. Each `validation` is `COMMAND=RESULT`."""
    results = [[part.strip() for part in text.rpartition("=")[::2]] for text in as_words(validation)]
    if not summary.strip() or not results or not all(map(all, results)):
        raise Refused(Problem("a statement needs a summary, and each validation as COMMAND=RESULT"))
    with items.changing() as desk:
        task = find(desk, name, repo)
        if worker != task.worker:
            raise Refused(Problem(f"the task {name} is {task.worker}'s, not {worker}'s"))
        if task.phase not in ("executing", "awaiting_review"):
            hint = "a task is submitted by passing its checks, and statements only add to that"
            raise Refused(Problem(f"the task {name} is {task.phase}", hint))
        desk.note(
            task,
            "statement",
            worker=worker,
            summary=summary,
            validation=[{"command": command, "result": result} for command, result in results],
            changed_paths=as_words(changed_paths),
            commits=as_words(commits),
        )
    return show(name, repo=repo)


def decide(name: str, reviewer: str, *, accept: bool, reason: str, repo: StrPath | None = None) -> TaskReview:
    """Either answer frees the worker. A rejected task joins the end of its queue, and keeps its branch."""
    if not reason.strip():
        raise Refused(Problem("a decision needs a reason"))
    task, _, _, earlier = show(name, repo=repo)
    roster = read_roster(Path(task.project))
    roster.worker(reviewer)
    if reviewer == task.worker and roster.project.require_separate_reviewer:
        cause = f"{reviewer} did this task, and 'require_separate_reviewer' is set"
        raise Refused(Problem(cause, "name another worker as the reviewer", ROSTER))
    if task.phase == "awaiting_review":
        give_back(task)
    with items.changing() as desk:
        task = find(desk, name, repo)
        if task.phase == "awaiting_review":
            desk.note(task, "decision", accepted=accept, reviewer=reviewer, reason=reason)
            items.drop_task(desk, task)
            if accept:
                desk.move(task, "accepted", current=False)
            else:
                items.add_task(
                    desk, desk.move(task, "pending", f"rejected: {reason}", current=False, run=None)
                )
        elif task.phase != ("accepted" if accept else "pending") or not earlier:  # a repeat changes nothing
            raise Refused(Problem(f"the task {name} is {task.phase}, and does not await review"))
    return show(name, repo=repo)
