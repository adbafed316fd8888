"""Running steps' checks outside a run, on the working tree as it is."""

from collections.abc import Sequence
from typing import NamedTuple

from treadle.checks.site import Site
from treadle.checks.verify import run_checks
from treadle.engine.start.hold import Hold
from treadle.git.guard import Guard
from treadle.git.ignore import caches_in
from treadle.git.repo import Repo
from treadle.plan.model import Plan, Step
from treadle.process.output import Log
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets


class CheckResult(NamedTuple):
    check: str
    passed: bool
    #: It could not judge the work.
    fault: bool
    output: str


class Verified(NamedTuple):
    id: str
    passed: bool
    checks: list[CheckResult]


async def verify_steps(
    plan: Plan, steps: Sequence[Step], warnings: list[str], env: dict[str, str]
) -> list[Verified]:
    with Pool() as pool, Hold(pool) as hold:
        await hold.take(plan.repos.values())
        repos = {name: await Repo.open(root, pool) for name, root in plan.repos.items()}
        changed = {}
        for name, repo in repos.items():
            await Guard(repo).put_back(warnings.append)
            status = await repo.status()
            changed[name] = [
                path
                for path, code in sorted(status.items())
                if code != "??" or not (caches_in(path) or str(repo.root / path) in plan.sources)
            ]
        found = []
        for step in steps:
            site = Site(
                repos={name: repos[name] for name in step.repos},
                places=plan.folders(),
                changed=changed,
                env=env,
                pool=pool,
                log=Log(None, Secrets(pool.env, step.env)),
            )
            results = [
                CheckResult(r.check, r.passed, r.fault, r.output)
                for r in await run_checks(step.placed(step.checks), site)
            ]
            found.append(Verified(step.id, all(result.passed for result in results), results))
        return found
