"""One start of a task: an ordinary run on the task's branch, and then the evidence for its review."""

from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from treadle.engine.runner import execute
from treadle.engine.start.continuation import Start
from treadle.formats.assignment import branch_of, task_plan
from treadle.formats.workers import Roster, read_roster
from treadle.git.marks import marks
from treadle.git.repo import Repo
from treadle.journal import queries, statuses, tasks
from treadle.journal.desk import Desk
from treadle.journal.queue import Item
from treadle.journal.recorder import Listener
from treadle.journal.records import Event, RunStatus
from treadle.journal.tasks import TaskStatus
from treadle.plan.errors import Refused, TreadleError
from treadle.plan.model import Plan
from treadle.process.pool import Pool
from treadle.team import branches, snapshots
from treadle.team.items import Ending

_DIFF_CHARACTERS = 1 << 20


def load(desk: Desk, roster: Roster, task: TaskStatus) -> Plan:
    """Raises `Refused` with every problem."""
    text, lacking = snapshots.restore(desk, task)
    if lacking:
        raise Refused(*lacking)
    task = task._replace(runtime=task.runtime and desk.secrets.unmask(task.runtime))
    plan, problems = task_plan(roster, task, text, _feedback(desk, task))
    if problems:
        raise Refused(*problems)
    return plan


def _feedback(desk: Desk, task: TaskStatus) -> str:
    """Why it was rejected, since it was last assigned."""
    newest_first = reversed(tasks.history(desk.db, task, "snapshot", "decision"))
    rejections = [entry.value for entry in takewhile(lambda entry: entry.kind == "decision", newest_first)]
    reasons = "\n".join(f"- {one['reviewer']}: {one['reason']}" for one in reversed(rejections))
    intro = "# Review Feedback\n\nThe work so far is on this branch. It was rejected, for these reasons:\n\n"
    return reasons and intro + reasons


async def work(desk: Desk, item: Item, listener: Listener) -> tuple[Ending, str | None]:
    task = desk.read_task(item.project, item.task)
    roster = read_roster(Path(task.project))
    plan = load(desk, roster, task)
    if task.run and not queries.run_row(desk.db, task.run):  # it was deleted
        task = desk.task(task, run=None)
    row = queries.step_row(desk.db, task.run or "", task.id)
    rejected = row and (asked := queries.approval(row)) and asked.state == "rejected"

    def heard(event: Event) -> None:
        if event.type == "run.started":
            with desk.together(durable=True):
                desk.move(task, "executing", run=event.run)
                desk.item(item, run=event.run)
                desk.of_run(event.run).leave_queue()
        listener(event)

    try:
        task = await branches.enter(desk, task, plan, branch_of(roster, task))
        start = Start(resume=task.run, redo=(task.id,) if rejected else ())
        run = statuses.run(desk.db, await execute(lambda: (load(desk, roster, task), []), start, heard))
    except Refused:
        if not (task := desk.read_task(task.project, task.id)).run:
            with suppress(TreadleError):
                await branches.leave(desk, task)
        raise
    task = desk.read_task(task.project, task.id)
    ending, next_command = _ending(run, task)
    desk.of_run(run.id).run(next=next_command)
    if run.state == "waiting":
        return ending, f"{run.reason}; give it: treadle approve {run.id}"
    if ending != "passed":
        return ending, run.reason
    desk.note(task, "evidence", **await _evidence(task, plan, run))
    try:
        await branches.leave(desk, task)
    except Refused as refused:  # the work has passed all the same, and a decision tries again
        return ending, f"its worktree is still on its branch: {refused}"
    return ending, None


def _ending(run: RunStatus, task: TaskStatus) -> tuple[Ending, str]:
    step, resume = run.steps[0], f"treadle worker resume {task.worker}"
    if run.state == "passed":
        return "passed", f"treadle review show {task.id}"
    if run.state == "stopped":
        return "stopped", resume
    if run.state == "waiting":
        return "blocked", f"treadle approve {run.id} && {resume}"
    breached = (step.failure_report or {}).get("category") == "path-policy"
    strayed = any(failed.check.startswith("out of scope") for failed in step.failed_checks)
    if run.state == "blocked" or breached or strayed:
        return "blocked", resume
    return "failed", f"treadle task retry {task.id}"


async def _evidence(task: TaskStatus, plan: Plan, run: RunStatus) -> dict[str, object]:
    """Of the whole branch, so that after a rejection the reviewer sees all of it again."""
    step, base = run.steps[0], str(task.base)
    with Pool() as pool:
        repo = Repo(plan.root, pool)
        tip = step.commits[-1] if step.commits else await repo.git("rev-parse", f"refs/heads/{task.branch}")
        diff = await repo.patch(base, tip, "--patch")
        cut = f"\n[cut here; see all of it: git diff {base} {tip}]\n" if len(diff) > _DIFF_CHARACTERS else ""
        earlier = marks(await repo.git("log", "--format=%B", f"{base}..{tip}"))
        return {
            "run": run.id,
            "agent": step.agent,
            "model": step.model,
            "branch": task.branch,
            "base": base,
            "commits": (await repo.git("rev-list", "--reverse", f"{base}..{tip}")).split(),
            "changed_paths": [change.path for change in await repo.changes(base, tip)],
            "checks": list(map(str, plan.steps[0].checks)),
            "flaky": step.flaky,
            # A later run takes the checks as an earlier one has left them.
            "proof": next((mark.proof for mark in earlier if mark.proof == "edited-checks"), step.proof),
            "attempts": len(step.attempts),
            "usage": run.usage._asdict(),
            "diff": diff[:_DIFF_CHARACTERS] + cut,
        }
