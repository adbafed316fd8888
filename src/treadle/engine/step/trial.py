"""Running hooks and checks on a step's work, and leaving nothing that they wrote."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from treadle.checks.site import Result
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.git.hooks import Refusal, has_hook, has_message_hook, run_hook
from treadle.git.repo import Change
from treadle.plan.check import Check

#: A hook that rewrites files and refuses is run again on its own output, this many times in all.
HOOK_RUNS = 3


def has_pre_commit(work: Work) -> bool:
    return work.step.commit is not None and any(
        c.now.changes and has_hook(c.repo, "pre-commit") for c in work.home
    )


async def begin(work: Work) -> None:
    """From here until the step rests, a resume puts the snapshot back."""
    if work.progress.phase != "checks":
        await work.keep()
        work.progress.phase = "checks"
        work.save(durable=True)


async def furnish(work: Work) -> Result | None:
    """Run `setup` in a worktree that needs it. Returns the command that failed, if one did."""
    worktree, progress = work.worktree, work.progress
    if not worktree or not await worktree.needs_setup():
        return None
    repo = worktree.checkout.repo
    if work.run.executor.is_remote and not (has_hook(repo, "pre-commit") or has_message_hook(repo)):
        return None  # workers set up their own, and only hooks would run in this one
    phase = progress.phase
    await begin(work)
    work.run.journal.step(work.step.id, activity="setup")
    # What it installs may be hooks, in this worktree. Only those of the whole repository are guarded.
    async with work.run.place.guards[work.step.repos[0]].watch(partial(work.run.warn, work.step.id)):
        broken = await worktree.set_up(work.marks, work.log)
    await worktree.checkout.overlook_new()
    await put_back(work, progress.trees, by="setup")
    progress.phase = phase
    work.save()
    return broken


async def pre_commit(work: Work) -> list[Result]:
    """What the hook rewrites among the step's files, or stages, becomes part of the work."""
    for _ in range(HOOK_RUNS):
        trees, spare = work.trees, set()
        staged = [await checkout.stage() for checkout in work.home]
        refusals = await hook_once(work)
        for checkout, tree in zip(work.home, staged, strict=True):
            restaged = await checkout.repo.index_changes(tree, checkout.staged_index)
            spare |= {checkout.repo.root / change.path for change in (*checkout.now.changes, *restaged)}
        await put_back(work, trees, spare, "the pre-commit hook")
        if not refusals or work.trees == trees:
            break
    return refusals


async def hook_once(work: Work) -> list[Result]:
    """Its refusal, if it refuses."""
    for checkout in (checkout for checkout in work.home if checkout.now.changes):
        await checkout.stage()
        work.run.journal.step(work.step.id, activity="pre-commit hook")
        try:
            async with work.run.check_slots, work.guarded():
                await run_hook(
                    checkout.repo,
                    "pre-commit",
                    index=checkout.staged_index,
                    seconds=work.step.check_timeout,
                    marks=work.marks,
                )
        except Refusal as refusal:
            work.log.note(f"--- the pre-commit hook refused:\n{refusal.output}")
            return [
                Result("the pre-commit hook refused the commit", False, work.run.secrets.mask(refusal.output))
            ]
    return []


async def check(work: Work, checks: Sequence[Check], *, old_inputs: bool = False) -> list[Result]:
    """Run checks on the working trees as they are. The caller puts them back."""
    run = work.run
    async with run.check_slots:
        red = run.ledger.red(work.progress.ledger_now, run.red)
        return await run.executor.check(work, checks, red, old_inputs)


@asynccontextmanager
async def undone(work: Work, changes: Sequence[Sequence[Change]]) -> AsyncIterator[None]:
    """Undo some changes for a while. `changes` has a list for each repository."""
    trees = work.trees
    for checkout, its_changes in zip(work.home, changes, strict=True):
        # Without its .gitignore, a snapshot would take in files that are meant to be ignored.
        await checkout.revert(
            change for change in its_changes if os.path.basename(change.path) != ".gitignore"
        )
    swapped = work.trees
    yield  # if this is cancelled or killed, the journal's snapshot is what comes back
    await put_back(work, swapped)
    for checkout, tree in zip(work.home, trees, strict=True):
        await checkout.show(tree)


def regenerated(results: Sequence[Result]) -> set[Path]:
    return {Path(os.path.normpath(path)) for result in results for path in result.regenerated}
