"""Running hooks and checks on a step's work, and leaving nothing that they wrote."""

import os
from collections.abc import Sequence
from pathlib import Path

from treadle.checks.bytecode import outdate_bytecode
from treadle.checks.site import Result, Site
from treadle.checks.verify import run_checks
from treadle.engine.work import Work
from treadle.git.hooks import Refusal, has_hook, run_hook
from treadle.git.repo import Change
from treadle.plan.clauses import Clause

#: A hook that rewrites files and refuses is run again on its own output, this many times in all.
HOOK_RUNS = 3


def has_pre_commit(work: Work) -> bool:
    return work.step.commit is not None and any(
        c.now.changes and has_hook(c.repo, "pre-commit") for c in work.home
    )


async def begin(work: Work) -> None:
    """From here until the step rests, a resume puts the snapshot back."""
    await work.keep()
    work.progress.phase = "checks"
    work.save(durable=True)


async def pre_commit(work: Work) -> list[Result]:
    """What the hook rewrites among the step's files, or stages, becomes part of the work."""
    for checkout in (checkout for checkout in work.home if checkout.now.changes):
        repo, refusal = checkout.repo, None
        for _ in range(HOOK_RUNS):
            trees, staged, refusal = work.trees, await checkout.stage(), None
            changes = checkout.now.changes
            work.run.journal.step(work.step.id, activity="pre-commit hook")
            try:
                async with work.run.guarded(work.step):
                    await run_hook(
                        repo, "pre-commit", index=checkout.staged_index, seconds=work.step.check_timeout
                    )
            except Refusal as error:
                refusal = error
                work.log.note(f"--- the pre-commit hook refused:\n{error.output}")
            restaged = await repo.changes(staged, await repo.git("write-tree", index=checkout.staged_index))
            await work.put_back(
                trees, {repo.root / c.path for c in (*changes, *restaged)}, "the pre-commit hook"
            )
            if refusal is None or work.trees == trees:
                break
        if refusal:
            return [
                Result("the pre-commit hook refused the commit", False, work.run.secrets.mask(refusal.output))
            ]
    return []


async def check(work: Work, checks: Sequence[Clause]) -> list[Result]:
    """Run checks on the working trees as they are. The caller puts them back."""
    names = work.step.repos
    site = Site(
        cwd=work.cwd,
        repos={name: checkout.repo for name, checkout in zip(names, work.home, strict=True)},
        places={**work.roots, "packet": work.run.plan.folder},
        changed={name: paths for name, (_, paths) in zip(names, work.paths(), strict=True)},
        left_alone={
            name: frozenset({*checkout.loose, *checkout.base.unseen} - {*paths})
            for name, (checkout, paths) in zip(names, work.paths(), strict=True)
        },
        env=work.env,
        timeout=work.step.check_timeout,
        pool=work.run.pool,
        log=work.log,
    )
    for checkout in work.home:
        await outdate_bytecode(checkout.repo.root, checkout.stirred)
    results = []
    async with work.run.guarded(work.step):
        for one in checks:
            work.run.journal.step(work.step.id, activity=f"check: {one}".partition("\n")[0])
            results += await run_checks([one], site)
    return results


async def check_without(
    work: Work, changes: Sequence[Sequence[Change]], checks: Sequence[Clause]
) -> list[Result]:
    """Run checks with some changes undone for the while. `changes` has a list for each repository."""
    trees = work.trees
    for checkout, undone in zip(work.home, changes, strict=True):
        # Without its .gitignore, a snapshot would take in files that are meant to be ignored.
        await checkout.revert(change for change in undone if os.path.basename(change.path) != ".gitignore")
    swapped = work.trees
    results = await check(work, checks)
    await work.put_back(swapped)
    for checkout, tree in zip(work.home, trees, strict=True):
        await checkout.show(tree)
    return results


def regenerated(results: Sequence[Result]) -> set[Path]:
    return {Path(os.path.normpath(path)) for result in results for path in result.regenerated}
