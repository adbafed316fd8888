"""Landing a run: on the user's branch, by its pull request, or by its plan's own command."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.agents import shell
from treadle.api import StrPath
from treadle.api.find import ended_run, repository, run_root
from treadle.api.settings import sound_project
from treadle.api.starts import plan_of
from treadle.api.waiting import with_pool
from treadle.engine.after import pulls
from treadle.engine.after.homecoming import Homecoming, Unlanded, Way
from treadle.engine.flow import environment, outset
from treadle.engine.flow.artifacts import Artifacts, Unwired
from treadle.engine.flow.wiring import wired
from treadle.engine.start.hold import Hold
from treadle.engine.step import ticks
from treadle.git import ready
from treadle.git.guard import Guard
from treadle.git.locate import common_dir
from treadle.git.repo import Repo
from treadle.journal import flows, queries, statuses
from treadle.journal.database import connect
from treadle.journal.decisions import decision_outcome
from treadle.journal.recorder import Recorder
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.model import Plan
from treadle.process.output import Log
from treadle.process.pool import Pool


class Landed(NamedTuple):
    run: RunStatus
    #: Those that the user's branch has gained from the run itself.
    commits: list[str]
    notes: tuple[str, ...] = ()


def land(
    run: StrPath | None = None,
    *,
    way: Way | None = None,
    force: bool = False,
    into: StrPath | None = None,
    repo: StrPath | None = None,
    on_output: Callable[[str], object] = lambda _: None,
) -> Landed:
    """Bring in the work of a run that has a worktree. Raises `Unlanded` if it does not fit."""
    with connect() as db:
        found = ended_run(db, run, repo)
        journal, root = Recorder(db, found.id), run_root(db, found.id, repo)
        if found.workdir == found.repo:
            where = found.branch or "HEAD"
            raise Refused(Problem(f"run {found.id} has nothing to land: its commits are on {where}"))
        if Path.cwd().is_relative_to(found.workdir):
            raise Refused(Problem(f"landing removes {found.workdir}, and you are in it", f"go to {root}"))
        if not (target := repository(into) if into else root) or common_dir(target) != common_dir(root):
            raise Refused(Problem(f"--into {into} is not a checkout of {root}"))
        habits = flows.mark(db, found.id, "")
        plan = plan_of(found.id, root) if habits.get("lands_itself") else None
        opened, unfit = flows.pull_requests(db, found.id), why_unfit(journal, found)
        if unfit and (plan or not opened):
            raise Refused(unfit)
        if way and (plan or opened):
            how = "its 'land' block" if plan else "merging its pull request"
            raise Refused(Problem(f"run {found.id} lands by {how}, so --{way} does not apply"))
        if len(opened) > 1 and not plan:
            cause = f"run {found.id} has {len(opened)} stacked pull requests: {', '.join(map(str, opened))}"
            raise Refused(Problem(cause, f"merge them in order, and then: treadle close {found.id}"))

        whole = bool(habits.get("lands_whole"))

        async def work(pool: Pool) -> Landed:
            with Hold(pool) as hold:
                await hold.take([target])
                home = Homecoming(
                    journal, await Repo.open(target, pool), sound_project(root).config.furnishing
                )
                if plan:
                    await _run_block(journal, home.repo, plan, on_output)
                    return Landed(found, [], tuple(await home.leave("by its 'land' block")))
                if opened:
                    return Landed(found, [], await _merge(home, opened[0], unfit, force))
                return Landed(found, await _land(home, way or ("ff" if whole else "linear")))

        landed = with_pool(work)
        journal.run(repo=str(root), workdir=str(root), closed=whole)
        if target == root and not opened:
            with suppress(Refused):  # its plan may be gone
                ticks.brought_home(plan_of(found.id, root), journal)
        return landed._replace(run=statuses.run(db, found.id))


def why_unfit(journal: Recorder, run: RunStatus) -> Problem | None:
    asked = decision_outcome(journal.db, run.id)
    if flows.mark(journal.db, run.id, "").get("lands_whole"):
        done = run.state == "passed"
    else:
        done = all(step.state in ("passed", "skipped") for step in run.steps)
    if done and not asked:
        return None
    _, reason, next_command = asked or (None, f"it has not passed: {run.reason or run.state}", run.next)
    return Problem(f"run {run.id} cannot be landed: {reason}", f"next: {next_command}")


async def _land(home: Homecoming, way: Way) -> list[str]:
    repo, warnings = home.repo, list[str]()
    async with Guard(repo).watch(warnings.append):
        if problems := await ready.problems(repo, await repo.head(), in_use=True):
            raise Refused(*problems)
        commits = await home.land(way)
    for text in warnings:
        home.journal.event("warning", text, severity="warning")
    return commits


async def _merge(home: Homecoming, number: int, unfit: Problem | None, force: bool) -> tuple[str, ...]:
    await home.refuse_loose_work()
    tip = await home.repo.resolve(f"refs/heads/{home.branch}")
    try:
        pull = await pulls.merge(home.repo, number, tip, unfit.cause if unfit else None)
    except Trouble as trouble:
        raise Unlanded(str(trouble)) from None
    url, base = pull["url"], pull["baseRefName"]
    kept = f"the run's own commits are kept under refs/treadle/{home.journal.id}/_branch"
    if pull["state"] == "CLOSED":
        if not force:
            raise Unlanded(f"{url} was closed without a merge; to let the run go all the same, use --force")
        return (f"{url} was closed without a merge", kept, *await home.leave(f"nowhere: {url} was closed"))
    notes = [f"{url} is merged", *await home.leave(f"by {url}", base)]
    notes += [kept] if tip != pull["headRefOid"] else []
    if why := await pulls.catch_up(home.repo, base):
        notes.append(f"your branch {base} was not fast-forwarded: {why}")
    return tuple(notes)


async def _run_block(journal: Recorder, repo: Repo, plan: Plan, on_output: Callable[[str], object]) -> None:
    assert plan.flow and plan.landing
    store, workdir = Artifacts(journal), Path(queries.run_row(journal.db, journal.id)["workdir"])
    if problems := await environment.distrust(plan.flow, repo):
        raise Refused(*problems)
    env = outset.variables(plan.flow, journal.id, plan.root, workdir, store.folder)
    repo.pool.env |= env | await environment.source(plan.flow, repo, env, plan.furnishing.timeout)
    journal.secrets.learn(repo.pool.env)
    try:
        step = await wired(plan.landing, store, outset.words(store, repo, workdir), plan.flow.inputs, repo)
        async with asyncio.timeout(step.timeout):
            log = Log(None, journal.secrets)
            reply = await shell.execute(step.agent, repo.root, step.env, repo.pool, log, on_output)
    except (Unwired, Trouble, TimeoutError) as error:
        raise Unlanded(f"the 'land' block failed: {error or 'it timed out'}") from None
    if reply.error:
        raise Unlanded(f"the 'land' block failed: {reply.error.message}")
