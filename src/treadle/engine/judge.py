"""Gathering the evidence about an attempt, for as long as `decide` asks for more."""

import time

from msgspec.structs import replace

from treadle.checks.site import Result
from treadle.engine import bounds, trial
from treadle.engine.decide import Decision, Failure, Verdict, decide
from treadle.engine.work import Work
from treadle.git.repo import Head
from treadle.plan.clauses import RepoClean

#: How often the work is judged, when people keep committing while its checks run.
JUDGINGS = 5


async def judge(work: Work, *, may_be_empty: bool = False) -> Decision:
    """On `pass`, the working trees are what was checked. Otherwise they are as the agent left them."""
    for _ in range(JUDGINGS):
        decision = await _judge(work, may_be_empty)
        if work.progress.phase != "checks":
            return decision
        if decision.action == "pass" and await _branch_stood_still(work):
            return decision
        if work.trees != work.progress.trees:  # a hook's or a check's files count only in a commit
            await work.put_back(work.progress.trees, by="the hook and the checks")
        work.progress.phase = "judge"
        if decision.action != "pass":
            return decision
    return Decision("fail", Failure("moved", "the branch kept moving while the checks ran", halts=True))


async def _judge(work: Work, may_be_empty: bool) -> Decision:
    step, progress = work.step, work.progress
    assert progress.answer
    breach = await work.snapshot() or await bounds.breach(work)
    verdict = Verdict(
        breach=breach,
        bad_news=progress.answer.bad_news,
        error=progress.answer.error,
        resumable=progress.conversation is not None,
        changed=work.changed,
        has_checks=bool(step.checks),
    )
    while True:
        decision = decide(progress.history, verdict, step.recovery, time.time())
        if decision.action == "check":
            verdict = await _check(work, verdict, step.allow_empty or (may_be_empty and work.followed))
        elif decision.action == "prove":
            verdict = replace(verdict, proven=await _fails_without_change(work))
        else:
            progress.failed, progress.failed_on = verdict.failed or (), verdict.failed_on
            return decision


async def _check(work: Work, verdict: Verdict, may_be_empty: bool) -> Verdict:
    step = work.step
    failed = {"scope": bounds.strays(work)}
    hooked = not failed["scope"] and (step.checks or not verdict.error) and trial.has_pre_commit(work)
    if hooked or step.checks:
        await trial.begin(work)
        failed["hook"] = await trial.pre_commit(work) if hooked else []
    if step.checks:
        trees = work.trees
        results = await trial.check(work, step.checks)
        failed["checks"] = [result for result in results if not result.passed]
        await work.put_back(trees, () if any(failed.values()) else trial.regenerated(results))
    if not work.changed and not may_be_empty:
        advice = (
            "Make the change that the task asks for. If none is needed, the step must have allow_empty: true."
        )
        failed["empty"] = [Result("the step changed nothing", False, advice)]
    return replace(
        verdict,
        breach=await bounds.leak(work) if work.trees != work.progress.trees else None,
        failed=tuple(result for results in failed.values() for result in results),
        failed_on=next((kind for kind, results in failed.items() if results), "checks"),
    )


async def _fails_without_change(work: Work) -> bool:
    work.log.note(
        "[treadle: the agent did not report success, so the checks run once more, without its change]"
    )
    checks = [
        check for check in work.step.checks if not isinstance(check, RepoClean)
    ]  # which undoing would fail
    results = await trial.check_without(work, [checkout.now.changes for checkout in work.home], checks)
    return not all(result.passed for result in results)


async def _branch_stood_still(work: Work) -> bool:
    heads = [await checkout.repo.head() for checkout in work.home]
    return heads == [Head(tip, c.base.ref) for c, tip in zip(work.home, work.progress.tips, strict=True)]
