"""What a range of commits says about itself, and whether its checks still bear that out."""

import json
import os
from sqlite3 import Connection
from typing import Literal, NamedTuple

from treadle.engine.after.scratch import places_of, scratch_worktree
from treadle.engine.after.verify import CheckResult
from treadle.engine.ledger import lasting, recorded_checks, recorded_landings
from treadle.git.commits import Commit, commits
from treadle.git.marks import Mark
from treadle.git.repo import Repo
from treadle.journal import flows, queries
from treadle.plan.check import Check
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Furnishing, Plan
from treadle.process.secrets import Secrets

#: How far back an audit goes when it is given no range.
RECENT = 100


class Audited(NamedTuple):
    commit: str
    subject: str
    #: `None` where no run made the commit. A squashed one is listed once for each step with trailers.
    run: str | None = None
    step: str | None = None
    #: `None` also where a pipeline made the commit.
    proof: str | None = None
    #: Whether this machine's journal knows the step under another commit: it was rebased or amended.
    rewritten: bool = False
    approval: str | None = None
    recheck: Literal["passed", "failed", "no checks", "not in the plan"] | None = None
    failed_checks: tuple[CheckResult, ...] = ()


async def audit(
    db: Connection,
    repo: Repo,
    span: str | None,
    plan: Plan | None,
    furnishing: Furnishing | None,
    allow_red: bool,
) -> list[Audited]:
    """With `furnishing`, each step's checks run again. `allow_red` excuses tests that failed before."""
    if span and (await repo.run("rev-list", "-n1", "--end-of-options", span, "--")).status:
        raise Refused(Problem(f"git knows no range {span!r}", "write it like main..HEAD"))
    listed = await commits(repo, span or "HEAD", options=() if span else (f"-n{RECENT}",))
    secrets = Secrets(os.environ)
    found = [(commit, mark) for commit in listed for mark in list[Mark | None](commit.marks) or [None]]
    makers = flows.own_commits(db)
    if furnishing is None:
        return [_entry(db, commit, mark, makers) for commit, mark in found]
    checks = {mark: _checks(db, mark, plan, secrets) for _, mark in found if mark}
    if plan and checks and not any(known is not None for known in checks.values()):
        raise Refused(Problem(f"none of these commits is of a step in {' '.join(plan.paths)}"))
    entries = []
    async with scratch_worktree(repo, furnishing, secrets) as scratch:
        for commit, mark in found:
            entry = _entry(db, commit, mark, makers)
            if mark and (own := checks[mark]) is not None:
                own = own if len(commit.marks) == 1 else lasting(own)
                row = queries.run_row(db, mark.run)
                places = plan.folders() if plan else places_of(row, repo.root)
                red = json.loads(row["red"]) if row else {}
                results = await scratch.check(mark.run, commit.id, own, places, red)
                if allow_red and commit.parents and any(r.tests and not r.passed for r in results.values()):
                    before = await scratch.check(mark.run, commit.parents[0], own, places, {})
                    red = {key: result.tests for key, result in before.items() if result.tests}
                    results = await scratch.check(mark.run, commit.id, own, places, red)
                failed = tuple(
                    CheckResult(r.check, False, r.fault, r.output) for r in results.values() if not r.passed
                )
                entry = entry._replace(
                    recheck="failed" if failed else "passed" if results else "no checks", failed_checks=failed
                )
            elif mark:
                entry = entry._replace(recheck="not in the plan")
            entries.append(entry)
    return entries


def _checks(db: Connection, mark: Mark, plan: Plan | None, secrets: Secrets) -> list[Check] | None:
    if plan:
        return next((step.placed(step.checks) for step in plan.steps if step.id == mark.step), None)
    if (checks := recorded_checks(db, mark.run, mark.step, secrets)) is None:
        cause = f"this machine's journal does not know the checks of {mark.step}, in run {mark.run}"
        raise Refused(Problem(cause, "name the plan that has them: --plan PATH"))
    return checks


def _entry(
    db: Connection, commit: Commit, mark: Mark | None, makers: dict[str, tuple[str, str | None]]
) -> Audited:
    if mark is None:
        return Audited(commit.id, commit.subject, *makers.get(commit.id, (None, None)))
    row = queries.step_row(db, mark.run, mark.step)
    asked = row and queries.approval(row)
    landed = (one for landing in recorded_landings(db, mark.run, mark.step) for one in landing.commits)
    rewritten = bool(row) and commit.id not in {*queries.commits(row), *landed}
    return Audited(commit.id, commit.subject, *mark, rewritten, asked.state if asked else None)
