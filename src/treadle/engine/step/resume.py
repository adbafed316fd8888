"""Leaving a step in the middle, and taking it up again."""

from contextlib import suppress
from pathlib import Path

from treadle.engine.step import bounds, merge
from treadle.engine.step.attempt import asked, close_attempt, open_attempt, tidy
from treadle.engine.step.decide import Decision, Failure
from treadle.engine.step.judge import judge
from treadle.engine.step.prompt import repair_advice, retry_advice
from treadle.engine.step.snapshot import snapshot
from treadle.engine.step.undo import clear, put_back
from treadle.engine.step.work import Work
from treadle.plan.errors import Trouble, some

#: The failures that a person can mend in the working tree, or in the plan.
_MENDABLE = ("checks", "scope", "hook", "fault", "secret", "branch", "tangled", "moved", "conflict", "setup")


async def pause(work: Work) -> None:
    """On `stop`: leave the working tree as the agent did, and its work kept. A resume could do the same."""
    progress = work.progress
    with suppress(Trouble):
        if progress.phase == "checks":
            await put_back(work, progress.trees)
            progress.phase = "judge" if progress.answer else "rest"
            work.save()
        elif progress.phase == "agent":
            progress.touched_sources += work.run.touched_sources()
            await _note_cut(work)


async def pick_up(work: Work) -> Decision | None:
    """What to do with an unfinished step. `None` means: call the agent."""
    progress = work.progress
    await _look(work)
    if differing := await _differences(work):
        work.say(
            "work.resumed", f"changed since its last snapshot, and counted as its work: {some(differing, 30)}"
        )
    if progress.phase == "judge" or progress.awaiting:
        progress.phase, progress.awaiting = "judge", False
        decision, error = await judge(work), progress.answer and progress.answer.error
        failure = decision.failure if decision.action == "fail" else None
        if not (failure and error and failure.code == error.kind):
            return decision
        # The error is an earlier start's, whose end it would have been. Its cause may be gone by now.
        await work.rest()
        progress.ended, progress.played = failure, progress.played + progress.open
        close_attempt(work, "failed", error.kind)
    if progress.phase == "agent":
        await _note_cut(work)
    if progress.ended:
        return await _start_again(work, progress.ended)
    breach = await snapshot(work) or await bounds.breach(work)
    return Decision("block" if breach.code == "tangled" else "fail", breach) if breach else None


async def clear_leftovers(work: Work) -> None:
    """Clear what an unfinished step left. Files that only a person has changed since are not that."""
    progress, own = work.progress, set()
    for checkout, tree in zip(work.home, progress.trees, strict=True):
        own |= {
            checkout.repo.root / change.path
            for change in await checkout.repo.changes(checkout.base.tree, tree)
        }
    rested = progress.phase == "rest"
    await _look(work)
    await snapshot(work)
    close_attempt(work, "interrupted")
    changed = {checkout.repo.root / path for checkout, paths in work.paths() for path in paths}
    await clear(work, changed - own if rested else ())


async def _look(work: Work) -> None:
    """See how the working trees differ from the last snapshot, and whose doing that is."""
    progress = work.progress
    tidy(work)
    sources = {Path(path) for path in work.run.edited_sources}
    for checkout in work.home:
        await checkout.scan()
        if edits := [
            change for change in checkout.now.changes if checkout.repo.root / change.path in sources
        ]:
            await checkout.absorb(edits)
        if progress.ended and progress.ended.code == "tangled" and (head := await checkout.repo.head()):
            await checkout.follow(head.commit)
    if progress.phase in ("checks", "landing"):
        await put_back(work, progress.trees, sources)
        progress.phase = "judge" if progress.answer else "rest"
    progress.touched_sources = []


async def _differences(work: Work) -> list[str]:
    found, sources = [], work.run.edited_sources
    for checkout, tree in zip(work.home, work.progress.trees, strict=True):
        paths = [change.path for change in await checkout.repo.changes(tree, checkout.now.tree)]
        found += work.shown(
            checkout, [path for path in paths if str(checkout.repo.root / path) not in sources]
        )
    return found


async def _note_cut(work: Work) -> None:
    """The agent was ended in the middle of its turn."""
    progress = work.progress
    await snapshot(work)
    await bounds.breach(work)  # which settles whether the ignored files still need watching
    await work.rest()
    with work.run.journal.together():
        close_attempt(work, "interrupted")
        progress.kind = "resume"
        progress.number += 1
        work.save(activity=None)


async def _start_again(work: Work, ended: Failure) -> Decision | None:
    """The step had failed or blocked. It gets its whole budget anew, but first its checks run."""
    progress = work.progress
    progress.history, progress.ended = [], None
    if not progress.agent:  # it had ended before its first attempt
        progress.failed = ()
        await snapshot(work)
        return None
    progress.number += bool(progress.answer)
    progress.unmerged = []
    if work.lane and not await snapshot(work) and (merged := await merge.onto_tip(work)):
        await merge.catch_up(work, merged)  # the branch may have the fix by now
    if (
        progress.answer
        and progress.asked == asked(work.step)
        and (progress.failed or ended.code in _MENDABLE)
    ):
        # A person's commit may be the whole of the fix, and then nothing is left for the step to change.
        committed_fix = bool(progress.failed) and progress.failed_on == "checks"
        decision = await judge(work, may_be_empty=committed_fix)
        if decision.action == "pass" and (work.changed or (committed_fix and work.followed)):
            progress.kind = "resume"
            open_attempt(work)
            return decision
        if decision.action != "pass" and decision.failure:
            ended = decision.failure
        await put_back(work, progress.trees)
        await work.rest()
        if ended.code in ("fault", "setup") and decision.action == "fail":
            return decision
    if breach := await snapshot(work) or await bounds.breach(work):
        return Decision("fail", breach)
    if progress.failed and progress.answer and not progress.answer.error:
        progress.kind, progress.advice = "repair", repair_advice(1, ended, progress.failed)
    else:
        progress.kind, progress.advice = "retry", retry_advice(1, ended)
    if not work.step.shared:
        progress.conversation = None
    return None
