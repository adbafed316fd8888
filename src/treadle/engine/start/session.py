"""One start of a run, up to the point where nothing is left to refuse."""

import json
import os
import re
import shutil
from collections.abc import Callable
from sqlite3 import Row

from msgspec.structs import asdict, replace

from treadle.agents.base import Readiness
from treadle.engine.budget import unmeasurable
from treadle.engine.flow import environment, outset
from treadle.engine.homes.place import Place, branch_of
from treadle.engine.start import preflight
from treadle.engine.start.baseline import Baseline, project_checks
from treadle.engine.start.continuation import Continuation, Start
from treadle.engine.start.hold import Hold, name_for
from treadle.engine.start.survey import survey
from treadle.engine.step import ticks
from treadle.git import ready
from treadle.git.locate import checkout_id, private_dir
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.journal.recorder import Recorder
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan, with_each_agent
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets

Loader = Callable[[], tuple[Plan, list[Problem]]]


class Session:
    baseline: Baseline

    def __init__(self, load: Loader, start: Start, pool: Pool, hold: Hold) -> None:
        self.start, self.pool, self.hold = start, pool, hold
        self._load = load
        self.warnings: list[Problem] = []
        self._begin()

    def _begin(self) -> None:
        self.plan, self._problems = self._load()
        self.warnings += self.plan.warnings
        self.secrets = Secrets(os.environ, *(step.env for step in self.plan.steps))
        self.place = Place(self.pool, lambda text: self.warnings.append(Problem(text)))
        self.executor = self.start.executor_for(self.plan)
        self.past = Continuation()
        #: The latest run of this plan here, if this start goes on with it.
        self.earlier: Row | None = None
        #: The same, also if this start does not.
        self.latest: Row | None = None
        self.id = self.start.id or new_id()
        #: Where a new run of stages starts.
        self.base: outset.Base | None = None
        self.in_worktree = False
        #: The budgets that flags have set, in this start or an earlier one.
        self.budget_flags: dict[str, float] = {}

    async def examine(self) -> None:
        """Raises `Refused` with the loader's problems and all that it finds itself."""
        problems, place = list(self._problems), self.place
        if self.plan.unready:
            raise Refused(*problems, *self.plan.unready)
        self.latest = latest = await self._take_hold()
        await place.open(self.plan, held=not self.in_worktree)
        if not self.in_worktree and (said := await ticks.put_back(place.origin)):
            self.warnings[:] = [Problem(said)]
            await self.examine_again()
            return
        has_worktree = self.earlier is not None and self.earlier["workdir"] != self.earlier["repo"]
        if has_worktree and place.heads[next(iter(place.heads))]:
            await self._enter_worktree()
        self.baseline = Baseline(self.plan, place, self.secrets, self.warnings)
        in_use = has_worktree or not self.in_worktree  # as against a checkout that is left free
        for name, repo in place.repos.items():
            problems += await ready.problems(repo, place.heads[name], in_use)
        if in_use and not problems:
            await self.baseline.recover()
        with connect() as db:
            # A run that is not continued matters only for what it left where this one will work.
            same_place = latest is not None and latest["workdir"] == latest["repo"] and not self.in_worktree
            row = self.earlier or (latest if same_place else None)
            self.past = await survey(db, self.plan, self.start, place, row, self.earlier is not None, in_use)
            if latest and not self.earlier:
                rows = queries.step_rows(db, latest["id"])
                left = [row for name, row in rows.items() if name not in self.past.imported]
                self.warnings += await preflight.unapproved_edits(place.main, left)
        problems += self.past.problems if not self._problems else []
        if self.past.todo and not self.past.held:
            problems += await self._preflight(in_use)
        if (flow := self.plan.flow) and not self.start.trust_env:
            problems += await environment.distrust(flow, place.origin)
        if flow and not self.earlier and not problems:
            self.base = await outset.find_base(flow, place.origin, place.head)
        if problems:
            raise Refused(*problems)

    async def examine_again(self) -> None:
        """After the plan's files may have been put back."""
        self._begin()
        await self.examine()

    async def prepare(self) -> None:
        """Make the run's worktree, and run the project's checks. A refusal leaves no worktree behind."""
        past, place = self.past, self.place
        if not past.todo:
            return
        made = self.in_worktree and not place.worktree
        try:
            if made:
                await self._enter_worktree()
            await self._source()
            known = json.loads(self.earlier["red"]) if self.earlier and self.plan.allow_red else {}
            self.baseline = Baseline(self.plan, place, self.secrets, self.warnings)
            self.baseline.red = known
            begun = past.unfinished or (self.plan.flow and self.earlier)
            if not begun and not any(check.key in known for check in project_checks(past.todo)):
                await self.baseline.establish(self.id, past.todo)
        except BaseException:
            if made and place.worktree:
                await place.worktree.remove()
                await place.origin.run("branch", "-D", branch_of(self.id))
                for folder in (home.run_folder(self.id), home.worktrees(self.id)):
                    shutil.rmtree(folder, ignore_errors=True)
            raise

    async def _source(self) -> None:
        """The project's variables may hold an agent's key or its PATH, so the agents are checked after."""
        plan, place = self.plan, self.place
        if not (flow := plan.flow):
            return
        (folder := home.artifacts(self.id)).mkdir(parents=True, exist_ok=True)
        env = outset.variables(flow, self.id, plan.root, place.main.root, folder)
        self.pool.env |= env | await environment.source(flow, place.origin, env, plan.furnishing.timeout)
        self.secrets.learn(self.pool.env)
        if self._sources and (found := await self._check_agents()).problems:
            raise Refused(*found.problems)

    @property
    def _sources(self) -> bool:
        return bool(self.plan.flow and (self.plan.flow.env_file or self.plan.flow.env_script))

    async def _take_hold(self) -> Row | None:
        """The latest run of this plan here. It decides what to hold, and can change until that is held."""
        plan, start = self.plan, self.start
        wanted = None
        while True:
            with connect() as db:
                found = start.resume or queries.latest(
                    db, checkout_id(plan.root), str(plan.root), plan.paths, begun=True
                )
                latest = queries.run_row(db, found) if found else None
            goes_on = not start.fresh and (plan.continues or start.resume or start.must_continue)
            self.earlier = latest if goes_on else None
            theirs = self.earlier is not None and self.earlier["workdir"] != self.earlier["repo"]
            self.in_worktree = plan.worktree or theirs
            if wanted == self.in_worktree:
                break
            wanted = self.in_worktree
            # Runs that do not continue each other can share a plan.
            shared = plan.paths if plan.continues else self.earlier["id"] if self.earlier else self.id
            await self.hold.take(plan.repos.values(), name_for(shared) if wanted else "run")
        if start.id and not self.earlier:
            check_id(start.id)
        if self.earlier:
            self.id, self.budget_flags = self.earlier["id"], json.loads(self.earlier["budget"])
        self.budget_flags |= {
            key: value for key, value in asdict(plan.budget).items() if key in start.remembered
        }
        self.plan = replace(plan, budget=replace(plan.budget, **self.budget_flags))
        return latest

    async def _enter_worktree(self) -> None:
        await self.place.move_to_worktree(self.plan, self.id, self.base.commit if self.base else None)
        await self.hold.take([self.place.main.root])

    async def _check_agents(self) -> Readiness:
        casts = with_each_agent(self.past.todo)
        found = await self.executor.examine(self.plan, casts, self.place.origin)
        return preflight.check_agents(casts, found)

    async def _preflight(self, in_use: bool) -> list[Problem]:
        plan, past, place = self.plan, self.past, self.place
        found, casts = await self._check_agents(), with_each_agent(past.todo)
        self.warnings += found.warnings + preflight.check_copies(plan, self.in_worktree)
        problems = ([] if self._sources else found.problems) + unmeasurable(plan.budget, casts)
        for name, repo in place.repos.items():
            if not (steps := [step for step in past.todo if name in step.repos]):
                continue
            if in_use or plan.fast_forward:
                place.statuses[name] = await repo.status()
                problems += preflight.check_tree(plan, repo, place.statuses[name], past, self.start.fresh)
            problems += await preflight.check_commits(repo, place.heads[name], steps, self.id)
        if plan.fast_forward and (head := await place.origin.head()) and not head.branch:
            problems.append(Problem("--parallel-worktrees needs a branch to be checked out"))
        return problems


async def rehearse(load: Loader, start: Start, with_checks: bool) -> Session:
    """The whole preflight, and no run."""
    with Pool() as pool, Hold(pool, make=False) as hold:
        session = Session(load, start, pool, hold)
        await session.examine()
        if (
            with_checks
            and project_checks(session.past.todo)
            and not (session.in_worktree or session.past.leftovers)
        ):
            private_dir(session.plan.root).mkdir(mode=0o700, exist_ok=True)
            await hold.take(session.plan.repos.values())
            await session.prepare()
            with connect() as db:
                if session.baseline.green:
                    Recorder(db, session.id, session.secrets, None).green(session.baseline.green)
        return session


def check_id(run: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}", run) or run in ("rescued", "fetched"):
        raise Refused(Problem(f"{run!r} cannot be a run's id", "use letters, digits, _ and -"))
    with connect() as db:
        if (row := queries.run_row(db, run)) and row["start"]:  # without one, it was only queued
            raise Refused(
                Problem(f"there is a run {run} already", f"choose another id, or: treadle rm {run}")
            )


def new_id() -> str:
    """Six characters that cannot be mistaken for each other, or for a number."""
    letters = "abcdefghjkmnpqrstuvwxyz"
    first, *rest = os.urandom(6)
    return letters[first % len(letters)] + "".join((letters + "23456789")[byte % 31] for byte in rest)
