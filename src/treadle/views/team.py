"""Workers, tasks, reviews and the queue, as lines and as JSON."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from treadle.journal.queue import Item, ItemState
from treadle.journal.tasks import Entry, TaskStatus
from treadle.plan.usage import Usage
from treadle.views.text import brief, clock, counted, indented, one_line, span, spend, table

if TYPE_CHECKING:
    from treadle.api.reviews import TaskReview
    from treadle.api.tasks import TaskDetail
    from treadle.api.workers import WorkerStatus

_NEXT = {
    "pending": "treadle scheduler run",
    "assigned": "treadle worker start {worker}",
    "starting": "treadle worker status {worker}",
    "executing": "treadle logs {run} --follow",
    "paused": "treadle task retry {id}",
    "blocked": "treadle worker resume {worker}  # or, to clear its work: treadle task cancel {id}",
    "failed": "treadle task retry {id}  # or: treadle task cancel {id}",
    "awaiting_review": "treadle review show {id}",
    "accepted": "git merge {branch}  # treadle merges nothing",
}


def _facts(facts: dict[str, object]) -> list[str]:
    return table([[f"{label}:", str(fact)] for label, fact in facts.items() if fact], "  ")


def item_document(item: Item) -> dict[str, Any]:
    return dict(zip(item._fields[: item._fields.index("line")], item, strict=False))


def item_list(items: Sequence[Item], schedulers: int) -> list[str]:
    rows = [
        [
            str(item.id),
            item.state,
            item.kind,
            brief(item.title),
            item.run or "",
            span(item.started_at, item.ended_at),
            brief(item.reason, 60),
            item.log or "",
        ]
        for item in items
    ]
    listed = table([["ITEM", "STATE", "KIND", "WHAT", "RUN", "TIME", "REASON", "LOG"], *rows])
    return [*(listed if items else ["The queue is empty."]), serving(schedulers)]


def queue_status(counts: Mapping[ItemState, int], schedulers: int) -> list[str]:
    return [f"The queue has {', '.join(f'{n} {state}' for state, n in counts.items())}.", serving(schedulers)]


def serving(schedulers: int) -> str:
    if schedulers:
        return f"It is served by {counted(schedulers, 'scheduler')}."
    return "No scheduler is running. Start one: treadle scheduler run --detach"


def task_document(task: TaskStatus) -> dict[str, Any]:
    return {**task._asdict(), "status": task.status}


def task_line(task: TaskStatus) -> str:
    return f"The task {task.id} of {task.worker} is {task.phase}{f': {task.reason}' if task.reason else ''}"


def task_summary(task: TaskStatus) -> list[str]:
    hint = _NEXT.get(task.phase)
    return [task_line(task), *([f"Next: {hint.format(**task._asdict())}"] if hint else [])]


def task_list(tasks: Sequence[TaskStatus]) -> list[str]:
    if not tasks:
        return ["No tasks yet. Give one out: treadle task assign WORKER FILE"]
    rows = [[t.id, t.worker, t.phase, t.run or "", t.branch or "", brief(t.reason)] for t in tasks]
    return table([["TASK", "WORKER", "STATE", "RUN", "BRANCH", "REASON"], *rows])


def task_detail(detail: "TaskDetail") -> list[str]:
    task = detail.task
    facts = _facts({"File": task.source, "Branch": task.branch, "Worktree": task.worktree, "Run": task.run})
    rows = [[clock(e.time), e.kind, e.value["run"] or "", brief(e.value["reason"])] for e in detail.history]
    first, *rest = task_summary(task)
    return [first, *facts, "", *indented(detail.text), "", *table(rows, "  "), *rest]


def worker_document(worker: "WorkerStatus") -> dict[str, Any]:
    from msgspec import to_builtins

    return {
        "project": to_builtins(worker.project),
        "worker": {"id": worker.id, **to_builtins(worker.definition)},
        "state": worker.state,
        "task": worker.task and task_document(worker.task),
        "queued": worker.queued,
    }


def worker_list(workers: "Sequence[WorkerStatus]") -> list[str]:
    rows = [
        [
            w.id,
            w.state,
            w.task.id if w.task else "",
            str(w.queued),
            brief(w.definition.runtime, 30),
            brief(w.definition.role),
        ]
        for w in workers
    ]
    return table([["WORKER", "STATE", "TASK", "QUEUED", "AGENT", "ROLE"], *rows])


def worker_status(worker: "WorkerStatus") -> list[str]:
    line = f"{worker.id} is {worker.state}, with {counted(worker.queued, 'task')} in its queue"
    return [line, *(task_summary(worker.task) if worker.task else [])]


def worker_detail(worker: "WorkerStatus") -> list[str]:
    known = worker.definition
    facts: dict[str, object] = {
        "Role": one_line(known.role),
        "Agent": known.runtime,
        "Branches": f"{known.branch.prefix}/TASK",
        "Worktree": known.worktree.default + " (must be clean)" * known.worktree.require_clean,
        "Allowed": ", ".join(known.paths.allowed),
        "Forbidden": ", ".join(known.paths.forbidden),
    }
    return [f"{known.display_name}, of {worker.project.name}", *_facts(facts), *worker_status(worker)]


def entries(found: Sequence[Entry]) -> list[dict[str, Any]]:
    return [{"time": entry.time, **entry.value} for entry in found]


def review(found: "TaskReview") -> list[str]:
    task = found.task
    lines = [task_line(task)]
    if found.evidence:
        lines += ["", *_evidence(found.evidence[-1].value, len(found.evidence))]
    lines += ["", "Statements, which treadle has not checked"] if found.statements else []
    for said in entries(found.statements):
        lines += indented(f"{said['worker']}, {said['time']}: {said['summary']}", "  ")
        lines += [f"    ran {one['command']}: {one['result']}" for one in said["validation"]]
        lines += [f"    changed {path}" for path in said["changed_paths"]]
        lines += [f"    commit {commit}" for commit in said["commits"]]
    lines += ["", "Decisions"] if found.decisions else []
    for one in entries(found.decisions):
        verdict = "accepted" if one["accepted"] else "rejected"
        lines += indented(f"{verdict} by {one['reviewer']}, {one['time']}: {one['reason']}", "  ")
    if task.phase == "awaiting_review":
        return [*lines, "", f"Next: treadle review accept {task.id} REVIEWER --reason TEXT  # or: reject"]
    return [*lines, "", *task_summary(task)[1:]]


def _evidence(found: dict[str, Any], rounds: int) -> list[str]:
    agent = ":".join(filter(None, (found["agent"], found["model"])))
    facts: dict[str, object] = {
        "Proof": found["proof"] + " (it has no checks)" * (found["proof"] == "claimed"),
        "Run": f"{found['run']}, by {agent}, in {counted(found['attempts'], 'attempt')}",
        "Usage": spend(Usage(**found["usage"])) or "unavailable",
        "Branch": f"{found['branch']}, from {found['base'][:10]}",
        "Commits": " ".join(commit[:10] for commit in found["commits"]) or "none",
    }
    checks = [f"{check}{' (flaky)' * (check in found['flaky'])}" for check in found["checks"]]
    return [
        f"Evidence, which treadle gathered{f' (round {rounds})' * (rounds > 1)}",
        *_facts(facts),
        *(line for check in checks for line in indented(check, "  ✓ ")),
        *indented(found["diff"] and f"\n{found['diff']}", "  "),
    ]
