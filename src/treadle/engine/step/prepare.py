"""What comes before an agent is paid."""

from treadle.engine.step import trial
from treadle.engine.step.decide import Decision, Failure
from treadle.engine.step.judge import judge, setup_failure
from treadle.engine.step.progress import Answer
from treadle.engine.step.prompt import repair_advice
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.plan.clauses import ChangedPathsOnly, PathClause


async def prepare(work: Work) -> Decision | None:
    """A decision, where the agent need not or must not run."""
    work.read_amendments()
    step, progress = work.step, work.progress
    progress.answer = None
    if broken := await trial.furnish(work):
        progress.failed, progress.failed_on = (broken,), "setup"
        return Decision("fail", setup_failure(broken))
    if progress.primed or progress.agent or progress.iteration > 1 or work.changed:
        return None
    if step.must_fail_first:
        return await _fail_first(work)
    return await _verify_first(work) if step.verify_first and _speaks_for_head(work) else None


async def _fail_first(work: Work) -> Decision | None:
    step, progress = work.step, work.progress
    await trial.begin(work)
    results = await trial.check(work, step.placed(step.checks))
    await put_back(work, progress.trees)
    progress.phase, progress.primed = "rest", not all(result.passed for result in results)
    cause = "must_fail_first: its checks pass before the step has run, so they prove nothing"
    return None if progress.primed else Decision("fail", Failure("passes_already", cause))


def _speaks_for_head(work: Work) -> bool:
    """Whether the step's own checks, passing now, would show that its work is done and committed."""
    if work.step.wiring:  # there, the plan decides when to commit
        return True
    own = [check for check in work.step.checks if check not in work.step.project_checks]
    folders = work.run.plan.folders(work.roots)
    looked_at = [(folders[c.repo] if c.repo else work.cwd) / c.path for c in own if isinstance(c, PathClause)]
    loose = (checkout.repo.root / path for checkout in work.home for path in checkout.loose)
    uncommitted = any(
        path.is_relative_to(place) or path.match(str(place)) for path in loose for place in looked_at
    )
    return bool(own) and not uncommitted and not any(isinstance(check, ChangedPathsOnly) for check in own)


async def _verify_first(work: Work) -> Decision | None:
    progress = work.progress
    progress.answer, progress.unaided, progress.primed = Answer(), True, True
    decision = await judge(work)
    if decision.action == "pass":
        progress.earlier_commits = progress.earlier_commits or await _still_landed(work)
    if decision.action == "pass" or (decision.failure and decision.failure.halts):
        return decision
    await work.rest()
    progress.answer = None
    if work.step.verify_first == "repair" and decision.failure:
        progress.kind, progress.advice = "repair", repair_advice(1, decision.failure, progress.failed)
    return None


async def _still_landed(work: Work) -> list[str]:
    """A step that is only checked again keeps the commits that it has on the branch."""
    landings = (landing for landing in work.run.ledger.landings if landing.step == work.step.id)
    made = [commit for landing in landings for commit in landing.commits]
    return [c for c in made if any([await one.repo.is_ancestor(c, "HEAD") for one in work.home])]
