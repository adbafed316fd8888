"""Putting checked work on the branch."""

import asyncio

from treadle.engine.step import ticks, trial
from treadle.engine.step.merge import Merge
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.git.checkout import Checkout
from treadle.git.hooks import Refusal, has_hook, has_message_hook, hooked_message, make_commit, run_hook
from treadle.git.marks import Mark, why
from treadle.git.trunk import fast_forward
from treadle.plan.errors import Trouble, some


async def land(work: Work) -> list[str]:
    """Commit in the checkouts. Returns the step's commits, or raises `Refusal`."""
    await _tell_of_users_files(work)
    if work.step.commit is None:
        return await _leave_to_plan(work)
    commits = [await _commit(work, checkout) for checkout in work.home]
    _announce(work, [checkout.base.head for checkout in work.home], commits)
    for checkout, commit in zip(work.home, commits, strict=True):
        base = checkout.base
        if commit:
            # Where no check has run, no ref holds the attempt yet. The commit itself will do.
            refs = {base.ref: commit} | ({} if work.is_kept else {work.attempt_ref: commit})
            # The index goes first, so that once the branch has moved nothing is left to do.
            await checkout.publish()
            await checkout.repo.update_refs(why(work.step.id), refs, {base.ref: base.head})
        checkout.advance(commit or base.head)
    ticks.on_disk(work)
    return [commit for commit in commits if commit]


async def from_lane(work: Work, merge: Merge | None) -> list[str] | None:
    """Like `land`, but `None` if the branch has moved again. A `merge` is one that no check needs to see."""
    run, checkout = work.run, work.home[0]
    parent = merge.tip if merge else checkout.base.head
    if not merge:
        commit = await _commit(work, checkout)
    else:
        commit = await _commit_tree(work, checkout, merge.tree, parent, merge.is_new)
    # The lane's files have neither what was merged in nor the tick.
    in_lane = next(iter(await work.keep()), None) if merge or work.step.tick else commit
    _announce(work, [parent], [commit])
    run.current.clear()
    run.place.statuses.clear()
    told = None
    while commit:
        if (head := await run.gate.tip()).commit != parent:
            run.working(work.step)
            return None
        if not (obstacle := await fast_forward(run.gate.repo, head, commit, why(work.step.id))):
            break
        if run.meter.seconds_left <= 0 and (spent := run.meter.spent()):
            raise Trouble(f"{spent.text}, while {work.step.id} waited to land: {obstacle}")
        if obstacle != told:
            told = obstacle
            reason = f"to land, until edits in {run.gate.repo.root} are committed or undone: {told}"
            run.waiting(work.step, reason, on_person=True)
        await asyncio.sleep(1)
    await _tell_of_users_files(work)
    checkout.advance(in_lane or checkout.base.head)
    ticks.on_disk(work)
    return [commit] if commit else []


def _announce(work: Work, parents: list[str], commits: list[str | None]) -> None:
    """The journal names the commits before any branch moves."""
    work.progress.phase, work.progress.commits = "landing", commits
    with work.run.journal.together(durable=True):
        work.save()
        work.note_spans([span for span in zip(work.step.repos, parents, commits, strict=True) if span[2]])


async def _tell_of_users_files(work: Work) -> None:
    for checkout in work.home:
        touched = {c.path for c in checkout.now.changes if c.path in checkout.loose} - checkout.carried
        if touched:
            await work.keep()  # nothing else holds what those files were
        notes = {
            f"it changed or deleted your uncommitted files (before: git show {work.ref}~:PATH)": touched,
            "git no longer ignores these, which were there before and are left out": checkout.withheld,
            "git ignored these until this step, and they count as its work": checkout.unignored,
        }
        for note, paths in notes.items():
            if paths:
                work.run.warn(work.step.id, f"{note}: {some(work.shown(checkout, sorted(paths)))}")


async def _commit(work: Work, checkout: Checkout) -> str | None:
    is_new = bool(checkout.now.changes)
    if any(change.path in checkout.loose for change in checkout.now.changes):
        await work.keep()  # there may be no commit to stand for the attempt
        is_new = bool(await checkout.repo.changes(checkout.base.head, await checkout.stage()))
    return await _commit_tree(work, checkout, await checkout.stage(), checkout.base.head, is_new)


async def _commit_tree(work: Work, checkout: Checkout, tree: str, parent: str, is_new: bool) -> str | None:
    """`None` if neither the work nor its tick adds anything to `parent`."""
    assert work.progress.proof
    repo = checkout.repo
    if (ticked := await ticks.in_tree(work, checkout, tree)) == tree and not is_new:
        return None
    mark = Mark(work.run.id, work.step.id, work.progress.proof)
    message = work.run.secrets.mask(f"{work.step.commit}\n\n{mark}")
    if has_message_hook(repo):
        trees = work.trees
        await trial.begin(work)
        await checkout.stage()
        async with work.guarded():
            message = await hooked_message(
                repo, message, checkout.staged_index, work.step.check_timeout, work.marks
            )
        await put_back(work, trees, by="the commit message hooks")
        for each in work.home:  # the hooks, and keeping what they wrote, have used the staged index
            await each.stage()
        await ticks.in_tree(work, checkout, tree)
    return await make_commit(repo, ticked, parent, message)


async def _leave_to_plan(work: Work) -> list[str]:
    await work.keep()
    commits = []
    for checkout, tip in zip(work.home, work.progress.tips, strict=True):
        if tip != checkout.base.head:
            commits += (
                await checkout.repo.git("rev-list", "--reverse", tip, f"^{checkout.base.head}")
            ).split()
        await checkout.carry(tip)
    ticks.on_disk(work)
    return commits


async def finish_landing(work: Work) -> list[str] | None:
    """After a kill: if any of the step's commits has reached its branch, see that all have."""
    landed = {}
    made = list(zip(work.step.repos, work.home, work.progress.commits, strict=True))
    for name, checkout, commit in made:
        branch = work.run.place.repos[name]
        rebased = (await branch.trailers(work.run.id, checkout.base.head)).get(work.step.id)
        if commit and (rebased or await branch.is_ancestor(commit, "HEAD")):
            landed[name] = rebased[-1] if rebased else commit
    if not landed:
        return None
    for name, checkout, commit in made:
        base = checkout.base
        if commit and name not in landed:
            await checkout.repo.git("read-tree", "--reset", "-i", commit)
            await checkout.repo.update_refs(why(work.step.id), {base.ref: commit}, {base.ref: base.head})
            landed[name] = commit
        work.run.current.discard(checkout)
    if work.lane:
        work.lane.is_known = False
    ticks.on_disk(work)
    return list(landed.values())


async def post_commit(work: Work) -> None:
    """As in git, this hook cannot fail a commit. What it writes is not the next step's work."""
    for name, commit in zip(work.step.repos, work.progress.commits, strict=False):
        checkout = work.run.place.checkouts[name]
        if commit and has_hook(checkout.repo, "post-commit"):
            work.run.current.discard(checkout)
            try:
                async with work.guarded():
                    await run_hook(checkout.repo, "post-commit", index=None, seconds=work.step.check_timeout)
            except Refusal as refusal:
                work.run.warn(work.step.id, f"the post-commit hook failed: {refusal.output}")
