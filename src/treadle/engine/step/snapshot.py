"""Looking at what a step has done: its working trees, and its commits, which come off the branch."""

from msgspec.structs import replace

from treadle.engine.step.decide import Failure
from treadle.engine.step.work import Work
from treadle.git import ready
from treadle.git.checkout import Checkout
from treadle.git.history import untangle
from treadle.git.ignore import caches_in


async def snapshot(work: Work) -> Failure | None:
    """Look at the working trees, and take the agent's own commits off the branch."""
    failures = [await _snapshot(work, at, checkout) for at, checkout in enumerate(work.home)]
    if edits := [change for change in work.home[0].now.changes if change.path == work.list_path]:
        ref, _, _ = await work.keep_one(work.home[0], suffix="-aside")
        await work.home[0].revert(edits)
        work.say("work.put_back", f"put back {work.list_path}, which only treadle ticks (kept under {ref})")
    work.progress.trees = work.trees
    return next(filter(None, failures), None)


async def _snapshot(work: Work, at: int, checkout: Checkout) -> Failure | None:
    repo, base = checkout.repo, checkout.base
    head = await repo.head()
    await checkout.scan()
    persisted = work.run.persisted()
    if edits := [change for change in checkout.now.changes if f"{repo.root}/{change.path}" in persisted]:
        await checkout.absorb(edits)
    if head and work.step.is_command:
        checkout.base, work.progress.tips[at] = replace(checkout.base, ref=head.ref), head.commit
        return None
    if head and head.ref == base.ref:
        failure = await _settle_commits(work, at, checkout, head.commit)
        if work.step.commit is not None and not failure and (what := ready.unfinished(repo)):
            await repo.run(what, "--quit")  # or the user's next commit would complete it
        return failure
    if base.ref != "HEAD":
        await _settle_commits(work, at, checkout, await repo.resolve(base.ref) or base.head)
    was, now = (
        ref.removeprefix("refs/heads/") if ref != "HEAD" else "a detached HEAD"
        for ref in (base.ref, head.ref if head else "an empty branch")
    )
    return Failure("branch", f"the branch changed from {was} to {now}", halts=not work.lane)


async def _settle_commits(work: Work, at: int, checkout: Checkout, tip: str) -> Failure | None:
    repo, ref = checkout.repo, checkout.base.ref
    work.progress.tips[at], work.committed[at] = tip, set()
    if tip == checkout.base.head:
        return None
    theirs, tangle = await untangle(repo, ref, checkout.base.head, tip, work.run.id)
    if tangle and work.step.commit is not None:
        return Failure(
            "tangled", f"{tangle}; put the branch right by hand, and resume goes on from there", halts=True
        )
    if theirs != checkout.base.head and not tangle:
        await checkout.follow(theirs)
        work.followed = True
    if tip == checkout.base.head:
        return None
    # The user's untracked files may have been swept into a commit, which does not change them.
    against = [await repo.changes(start, tip) for start in (checkout.base.head, checkout.base.tree)]
    both = {change.path for change in against[0]} & {change.path for change in against[1]}
    work.committed[at] = {path for path in both if not caches_in(path)} - {*checkout.base.logs}
    if work.step.commit is not None:
        await _take_off(work, checkout, tip, theirs, "the agent's own commits")
        work.progress.tips[at] = theirs
    return None


async def _take_off(
    work: Work, checkout: Checkout, tip: str, theirs: str, what: str, suffix: str = ""
) -> None:
    """Move the branch back from `tip` to where people left it."""
    ref = checkout.base.ref
    kept, _, _ = await work.keep_one(checkout, tip, suffix=suffix)
    await checkout.repo.update_refs(f"treadle: fold into {work.step.id}", {ref: theirs}, {ref: tip})
    work.say("work.folded", f"{what} are off the branch, and kept under {kept}")
    if checkout in await work.indexes_owned():
        await checkout.unstage()


async def drop_commits(work: Work, checkout: Checkout, old: str, by: str) -> str:
    """Take off the branch what checks or hooks have committed since `old`. Returns its tip."""
    repo, ref = checkout.repo, checkout.base.ref
    head = await repo.head()
    tip = head.commit if head and head.ref == ref else await repo.resolve(ref) or old
    if tip == old or work.step.commit is None:
        return tip
    theirs, tangle = await untangle(repo, ref, old, tip, work.run.id)
    if not tangle and theirs != tip:  # a tangle is for the next snapshot to report
        await _take_off(work, checkout, tip, theirs, f"the commits made during {by}", "-aside")
    return theirs
