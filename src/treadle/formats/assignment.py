"""A worker's task as a Plan: a work order, within the worker's bounds and in its worktree."""

import os
from pathlib import Path

from msgspec.structs import replace

from treadle.formats import runtimes
from treadle.formats.files import Document, Files, read_document
from treadle.formats.load import load_plan
from treadle.formats.schema import Invalid
from treadle.formats.settings import agent_spec
from treadle.formats.workers import Roster
from treadle.journal.tasks import TaskStatus
from treadle.plan.digest import digest
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan, Scope
from treadle.plan.naming import WORKERS_TASK
from treadle.plan.nodes import Node
from treadle.plan.task import Task


def bare_plan(task: TaskStatus, text: str, options: dict[str, object]) -> tuple[Plan, list[Problem]]:
    """The task by itself, under the project's settings. `text` is its file as it was when it was assigned."""
    root, files = Path(task.project), Files()
    source = root / task.source
    try:
        document = read_document(files.reader(source), text, aliases=False)
    except Invalid:
        raise Refused(*files.problems) from None
    order = Task(task.id, document.body)
    order.keys = _keys(document, source.parent)
    plan, problems = load_plan([order], root, options)
    plan = replace(
        plan,
        paths=(f"{WORKERS_TASK}{task.id}",),
        folder=source.parent,
        repos={"repo": Path(task.worktree or root)},
        steps=(replace(plan.steps[0], source=source, fingerprint=digest(text.encode())),),
        protected=(*plan.protected, task.source),
        continues=False,
        jobs=1,
    )
    return plan, [
        p._replace(file=document.reader.file) if p.file == f"task {task.id}" else p for p in problems
    ]


def task_plan(roster: Roster, task: TaskStatus, text: str, feedback: str = "") -> tuple[Plan, list[Problem]]:
    worker, worktree = roster.worker(task.worker), roster.worktree(task.worker)
    runtime = task.runtime or worker.runtime
    settings, files = runtimes.setting(roster.root, agent_spec(runtime).name), Files()
    settings = settings if isinstance(settings, dict) else {}
    options: dict[str, object] = {"agent": runtime, "require_clean_git": worker.worktree.require_clean}
    options |= {"model": settings.get("model")} if ":" not in runtime else {}
    plan, problems = bare_plan(task._replace(worktree=str(worktree)), text, options)
    step, paths = plan.steps[0], worker.paths
    step = replace(
        step,
        agent=runtimes.configured(files, step.agent, settings, roster.root),
        preamble=(_briefing(roster, task), *step.preamble, *filter(None, [feedback])),
        cwd=os.path.relpath(roster.folder(task.worker), worktree) if step.cwd == "." else step.cwd,
        scope=Scope(
            (*step.scope.allowed, *filter(None, [paths.allowed])),
            step.scope.forbidden + paths.forbidden,
            step.scope.own,
        ),
    )
    sources, warnings = {**plan.sources, **roster.sources}, (*plan.warnings, *files.warnings)
    plan = replace(plan, steps=(step,), sources=sources, warnings=warnings)
    if worktree != roster.root:  # the project's checkout stays free, and the settings there with it
        theirs = {
            path: one for path, one in plan.sources.items() if not Path(path).is_relative_to(roster.root)
        }
        plan = replace(plan, worktree_of=roster.root, sources=theirs)
    return plan, problems + files.problems


def branch_of(roster: Roster, task: TaskStatus) -> str:
    return task.branch or f"{roster.worker(task.worker).branch.prefix}/{task.id}"


def _keys(document: Document, folder: Path) -> dict[str, object]:
    """Its id is its file's, it is taken to have what it depends on, and its images are beside its file."""
    front = document.front or Node({})
    if not isinstance(front.value, dict):
        cause = "the front matter must be a mapping of keys to values"
        raise Refused(
            Problem(cause, "a key's colon needs a space after it", document.reader.file, front.line)
        )
    for holder in filter(None, (front, front.get("engine"), front.get("agent"))):
        if (images := holder.get("images")) and isinstance(images.value, list):
            for image in images.value:
                if isinstance(image.value, str):
                    image.value = str(folder / os.path.expanduser(image.value))
    return {key: node for key, node in front.value.items() if key not in ("id", "depends_on")}


def _briefing(roster: Roster, task: TaskStatus) -> str:
    worker = roster.worker(task.worker)
    facts = {
        "Project": f"{roster.project.name} ({roster.project.id})",
        "Worker": f"{worker.display_name} ({task.worker})",
        "Role": worker.role,
        "Worktree": str(roster.folder(task.worker)),
        "Branch": branch_of(roster, task),
        "Allowed paths": ", ".join(worker.paths.allowed),
        "Forbidden paths": ", ".join(worker.paths.forbidden),
        "Task": task.id,
    }
    listed = "\n".join(f"- {label}: {fact}" for label, fact in facts.items() if fact)
    rule = (
        "Stay on this branch, and do not commit, merge or push: the runner checks your work and commits it."
    )
    return f"# Worker\n\n{listed}\n\n{rule}"
