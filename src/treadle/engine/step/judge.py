"""Gathering the evidence about an attempt, for as long as `decide` asks for more."""

import time

from msgspec.structs import replace

from treadle.checks.site import Result
from treadle.engine.flow import outputs
from treadle.engine.step import bounds, control, merge, proof, trial
from treadle.engine.step.decide import Decision, Failure, Verdict, decide
from treadle.engine.step.snapshot import snapshot
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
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
        if decision.action == "pass" and await branch_stood_still(work):
            return decision
        if work.trees != work.progress.trees:  # a hook's or a check's files count only in a commit
            await put_back(work, work.progress.trees, by="the hook and the checks")
        work.progress.phase = "judge"
        if decision.action != "pass":
            return decision
    return Decision("fail", Failure("moved", "the branch kept moving while the checks ran", halts=True))


async def _judge(work: Work, may_be_empty: bool) -> Decision:
    work.read_amendments()
    step, progress = work.step, work.progress
    assert progress.answer
    # An iteration may have nothing to add, and a merge may leave nothing.
    excused = progress.merged or progress.unaided or progress.earlier_commits or progress.answer.directive
    breach = await snapshot(work) or await bounds.breach(work)
    verdict = Verdict(
        breach=breach,
        bad_news=progress.answer.bad_news,
        error=None if progress.overridden else progress.answer.error,
        resumable=progress.conversation is not None,
        changed=work.changed,
        has_checks=bool(work.checks),
        overridable=step.overridable,
    )
    while True:
        decision = decide(progress.history, verdict, step.recovery, time.time())
        if decision.action == "check":
            verdict = await _check(
                work, verdict, bool(step.allow_empty or excused or (may_be_empty and work.followed))
            )
        elif decision.action == "prove":
            verdict = replace(verdict, proven=await _fails_without_change(work))
        else:
            break
    progress.failed = tuple(replace(result, tests=None) for result in verdict.failed or ())
    progress.failed_on = verdict.failed_on
    if decision.action == "pass":
        progress.sequel = await control.sequel(work)
        finishing = control.completion_checks(work) if progress.sequel.action == "finish" else []
        progress.weakening = await proof.weakening(work, work.checks + finishing)
        edited = progress.weakening or step.relaxed
        progress.proof = "edited-checks" if edited else "checked" if step.checks or finishing else "claimed"
    return decision


async def _check(work: Work, verdict: Verdict, may_be_empty: bool) -> Verdict:
    if conflicts := merge.conflicts(work):
        return replace(verdict, failed=tuple(conflicts), failed_on="conflict")
    checks = work.checks
    failed = {"scope": bounds.strays(work) + await bounds.submodule_edits(work)}
    hooked = not failed["scope"] and (checks or not verdict.error) and trial.has_pre_commit(work)
    if hooked or checks:
        if broken := await trial.furnish(work):
            return replace(verdict, breach=setup_failure(broken), failed=(broken,), failed_on="setup")
        await trial.begin(work)
        failed["hook"] = await trial.pre_commit(work) if hooked else []
    if checks:
        trees = work.trees
        results = await trial.check(work, checks)
        work.results = {check.key: result for check, result in zip(checks, results, strict=True)}
        work.progress.flaky = sorted(
            {*work.progress.flaky, *(result.check for result in results if result.flaky)}
        )
        failed["checks"] = [result for result in results if not result.passed]
        own = results[: len(work.step.checks)]
        await put_back(work, trees, () if any(failed.values()) else trial.regenerated(own))
    if checks or not verdict.error:
        failed["outputs"] = await outputs.collect(work)
    if not work.changed and not may_be_empty:
        advice = (
            "Make the change that the task asks for. If none is needed, the step must have allow_empty: true."
        )
        failed["empty"] = [Result("the step changed nothing", False, advice)]
    seen = [result for result in (results if checks else ()) if result.passed]
    seen += [result for results in failed.values() for result in results]
    work.run.journal.step(work.step.id, checks=[(r.check, r.passed, r.output or r.printed) for r in seen])
    return replace(
        verdict,
        breach=await bounds.breach(work) if work.trees != work.progress.trees else None,
        failed=tuple(result for results in failed.values() for result in results),
        failed_on=next((kind for kind, results in failed.items() if results), "checks"),
    )


def setup_failure(broken: Result) -> Failure:
    return Failure("setup", f"setup failed: {broken.check.removeprefix('setup: ')}")


async def _fails_without_change(work: Work) -> bool:
    work.log.note(
        "[treadle: the agent did not report success, so the checks run once more, without its change]"
    )
    # Undoing a commit's changes would fail `repos_clean`, whatever they are.
    checks = work.step.placed(check for check in work.step.checks if not isinstance(check, RepoClean))
    async with trial.undone(work, [checkout.now.changes for checkout in work.home]):
        results = await trial.check(work, checks, old_inputs=True)
    work.progress.overridden = not all(result.passed for result in results)
    return work.progress.overridden


async def branch_stood_still(work: Work) -> bool:
    heads = [await checkout.repo.head() for checkout in work.home]
    return heads == [Head(tip, c.base.ref) for c, tip in zip(work.home, work.progress.tips, strict=True)]
