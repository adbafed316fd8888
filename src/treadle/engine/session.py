"""One start of a run, up to the point where nothing is left to refuse."""

import os
from collections.abc import Callable

from treadle.engine import preflight
from treadle.engine.continuation import Continuation, Start, survey
from treadle.engine.hold import Hold
from treadle.git import ready
from treadle.git.guard import Guard
from treadle.git.locate import private_dir
from treadle.git.repo import Head, Repo
from treadle.journal.database import connect
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets

Loader = Callable[[], tuple[Plan, list[Problem]]]


class Session:
    def __init__(self, plan: Plan, start: Start, pool: Pool) -> None:
        self.plan, self.start, self.pool = plan, start, pool
        self.warnings = list(plan.warnings)
        self.secrets = Secrets(os.environ, *(step.env for step in plan.steps))
        self.repos: dict[str, Repo] = {}
        self.guards: dict[str, Guard] = {}
        self.heads: dict[str, Head | None] = {}
        self.statuses: dict[str, dict[str, str]] = {}
        self.past = Continuation()
        self.id = ""

    async def examine(self, problems: list[Problem]) -> None:
        """Raises `Refused` with `problems` and all that it finds itself."""
        plan, problems = self.plan, list(problems)
        loaded = not problems
        for name, root in plan.repos.items():
            self.repos[name] = repo = await Repo.open(root, self.pool)
            self.guards[name] = Guard(repo)
            await self.guards[name].put_back(lambda text: self.warnings.append(Problem(text)))
            self.heads[name] = await repo.head()
            problems += await ready.problems(repo, self.heads[name])
        with connect() as db:
            self.past = past = await survey(db, plan, self.start, self.repos)
        self.id = past.earlier if past.earlier and past.continues else _new_id()
        problems += past.problems if loaded else []
        if past.todo and not past.gate_closed:
            found = await preflight.check_agents(plan, past.todo, self.pool)
            self.warnings += found.warnings
            problems += found.problems
            for name, repo in self.repos.items():
                self.statuses[name] = await repo.status()
                problems += preflight.check_tree(plan, repo, self.statuses[name], past, self.start.fresh)
                problems += await preflight.check_commits(repo, self.heads[name], past.todo, self.id)
        if problems:
            raise Refused(*problems)


async def rehearse(load: Loader, start: Start) -> Session:
    """The whole preflight, and no run."""
    with Pool() as pool, Hold(pool) as hold:
        plan, problems = load()
        await hold.take(root for root in plan.repos.values() if private_dir(root).exists())
        session = Session(plan, start, pool)
        await session.examine(problems)
        return session


def _new_id() -> str:
    """Six characters that cannot be mistaken for each other, or for a number."""
    letters = "abcdefghjkmnpqrstuvwxyz"
    first, *rest = os.urandom(6)
    return letters[first % len(letters)] + "".join((letters + "23456789")[byte % 31] for byte in rest)
