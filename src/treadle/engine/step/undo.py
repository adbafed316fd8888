"""Taking changes out of a step's working trees, once they are under a ref."""

from collections.abc import Collection, Sequence
from pathlib import Path

from treadle.engine.step.snapshot import drop_commits
from treadle.engine.step.work import Work
from treadle.plan.errors import some


async def put_back(
    work: Work, trees: Sequence[str], spare: Collection[Path] = (), by: str = "the checks"
) -> None:
    """Undo what has been written since `trees`, but for the files in `spare`."""
    for checkout, tree, tip in zip(work.home, trees, work.progress.tips, strict=True):
        repo = checkout.repo
        await checkout.scan(again=True)
        spare = {*spare, *map(Path, work.run.persisted()), *(repo.root / log for log in checkout.base.logs)}
        written = [c for c in await repo.changes(tree, checkout.now.tree) if repo.root / c.path not in spare]
        now = await drop_commits(work, checkout, tip, by)
        if written and now != tip:
            committed = {change.path for change in await repo.changes(tip, now)}  # by a person
            written = [change for change in written if change.path not in committed]
        repositories = {*checkout.now.nested, *(c.path for c in written)} & {*checkout.now.new_repositories}
        if repositories:  # git cannot keep one, so it is left where it is
            checkout.overlook(repositories)
        if written:
            ref, _, _ = await work.keep_one(checkout, suffix="-aside")
            await checkout.revert(written)
            names = some(work.shown(checkout, [change.path for change in written]))
            work.say("work.put_back", f"put back what changed during {by}: {names} (kept under {ref})")


async def clear(work: Work, spare: Collection[Path] = ()) -> None:
    """Take the step's changes out of the working trees, but for the files in `spare`."""
    for checkout in work.home:
        if work.step.commit is None and (tip := await checkout.repo.resolve(checkout.base.ref)):
            await checkout.follow(tip)  # the plan's commits stay
        if changes := [c for c in checkout.now.changes if checkout.repo.root / c.path not in spare]:
            ref, _, _ = await work.keep_one(checkout)
            await checkout.revert(changes)
            names = some(work.shown(checkout, [change.path for change in changes]))
            work.say("work.cleared", f"cleared its changes: {names} (kept under {ref})")
        if work.step.commit is not None:
            await checkout.unstage()
        await checkout.start()
    if work.lane:  # the agent may have left it on a branch, or with a repository inside
        work.lane.is_known = False
    work.run.journal.step(work.step.id, progress=None)
