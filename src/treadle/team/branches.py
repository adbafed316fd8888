"""Putting a worker's worktree on a task's branch, and giving it back."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path

from treadle.engine.homes.place import Place
from treadle.engine.homes.worktree import Worktree
from treadle.engine.run import Run
from treadle.engine.start.hold import Hold
from treadle.engine.step.progress import Progress
from treadle.engine.step.resume import clear_leftovers
from treadle.engine.step.take_up import take_up
from treadle.formats.assignment import bare_plan
from treadle.git import ready, worktrees
from treadle.git.locate import common_dir
from treadle.git.repo import Head, Repo
from treadle.journal import queries, tasks
from treadle.journal.desk import Desk
from treadle.journal.recorder import Recorder
from treadle.journal.tasks import TaskStatus
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan
from treadle.process.pool import Pool
from treadle.team import snapshots


async def enter(desk: Desk, task: TaskStatus, plan: Plan, branch: str) -> TaskStatus:
    """The journal names the branch before it exists, so that after a kill it is still the task's."""
    if task.holds and task.worktree != str(plan.root):
        hint = f"put the worker's worktree back as it was, or clear that work: treadle task cancel {task.id}"
        raise Refused(Problem(f"the task {task.id} has its work in {task.worktree}", hint))
    with Pool() as pool, Hold(pool) as hold:
        project = await Repo.open(Path(task.project), pool)
        if problems := await ready.problems(project, await project.head(), in_use=False):
            raise Refused(*problems)
        exists = await project.resolve(f"refs/heads/{branch}")
        if exists and not task.base:
            hint = "rename or delete it, or give the task another name"
            raise Refused(Problem(f"the branch {branch} exists, and was not made for this task", hint))
        base = task.base if exists and task.base else await _base(desk, project)
        repo = await _worktree(project, plan, base) if plan.worktree_of else project
        await hold.take([repo.root])
        head = await _head(repo)
        if problems := await ready.problems(repo, head, in_use=True):
            raise Refused(*problems)
        origin = task.origin if head.branch == branch else head.ref if head.branch else head.commit
        with desk.together(durable=True):
            task = desk.task(
                task, branch=branch, base=base, worktree=str(repo.root), origin=origin, holds=True
            )
        if head.branch != branch:
            await _switch(repo, *([branch] if exists else ["--no-track", "--create", branch, base]))
    return task


async def leave(desk: Desk, task: TaskStatus) -> list[str]:
    """What an unfinished run left is cleared, and this says under which ref it is. An unused branch goes."""
    said: list[str] = []
    if task.holds and task.worktree and Path(task.worktree, ".git").exists():
        _check_link(Path(task.worktree))
        with Pool() as pool, Hold(pool) as hold:
            await hold.take([Path(task.worktree)])
            repo = await Repo.open(Path(task.worktree), pool)
            if (await _head(repo)).branch == task.branch:
                await _clear(desk, task, pool, said.append)
                await _go_back(repo, task)
            unused = not tasks.history(desk.db, task, "evidence")
            if unused and await repo.resolve(f"refs/heads/{task.branch}") in (None, task.base):
                await repo.run("branch", "-D", str(task.branch))
                desk.task(task, branch=None, base=None)
    desk.task(task, holds=False)
    return said


async def _clear(desk: Desk, task: TaskStatus, pool: Pool, say: Callable[[str], None]) -> None:
    row = queries.step_row(desk.db, task.run or "", task.id)
    if row and (progress := Progress.load(row["progress"])):
        plan, _ = bare_plan(task, snapshots.restore(desk, task)[0], {})
        place = Place(pool, say)
        await place.open(plan, held=True)
        journal = Recorder(desk.db, row["run"], desk.secrets, lambda event: say(event.text))
        await clear_leftovers(await take_up(Run(plan, journal, place), plan.steps[0], progress))


async def _go_back(repo: Repo, task: TaskStatus) -> None:
    origin = task.origin or str(task.base)
    if origin.startswith("refs/heads/") and await repo.resolve(origin):
        await _switch(repo, origin.removeprefix("refs/heads/"))
    else:
        await _switch(repo, "--detach", await repo.resolve(origin) or str(task.base))


async def _switch(repo: Repo, *args: str) -> None:
    done = await repo.run("switch", "--quiet", "--no-guess", "--no-overwrite-ignore", *args)
    if done.status:
        raise Refused(Problem(f"git cannot switch branch in {repo.root}: {os.fsdecode(done.err).strip()}"))


async def _head(repo: Repo) -> Head:
    if not (head := await repo.head()):
        raise Refused(Problem(f"{repo.root} is on a branch that has no commit", "switch to another"))
    return head


async def _base(desk: Desk, project: Repo) -> str:
    """The project's HEAD. While that is some task's branch, what it was before."""
    head = await _head(project)
    if other := tasks.on_branch(desk.db, str(project.root), head.branch):
        is_here = other.worktree == str(project.root) and other.origin
        return (is_here and await project.resolve(is_here)) or str(other.base)
    return head.commit


async def _worktree(project: Repo, plan: Plan, base: str) -> Repo:
    _check_link(path := plan.root)
    if worktrees.exists(path) or (path / ".git").is_dir():
        if common_dir(path) != project.common_dir:
            raise Refused(Problem(f"{path} is a checkout of another repository"))
        if (path / ".git").is_dir():
            return await Repo.open(path, project.pool)
    elif path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise Refused(Problem(f"{path} is in the way of the worker's worktree", "move it, or name another"))
    elif path.is_relative_to(project.root):
        await _keep_out_of_sight(project, path)
    return await Worktree(project, path, plan.furnishing).open(base)


def _check_link(path: Path) -> None:
    if (path / ".git").is_file() and not worktrees.exists(path):
        hint = f"if that has moved, go there and type: git worktree repair {shlex.quote(str(path))}"
        raise Refused(Problem(f"the worktree {path} has lost its checkout", hint))


async def _keep_out_of_sight(project: Repo, path: Path) -> None:
    """Otherwise a step in the project's checkout would be blamed for a nested repository."""
    if not path.parent.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")
    elif (await project.run("check-ignore", "--quiet", f"{path}/")).status:
        hint = "add it to .gitignore, or name a folder outside the checkout"
        raise Refused(Problem(f"the worker's worktree {path} would be untracked in the checkout", hint))
