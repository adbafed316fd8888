"""Putting checked work on the branch."""

from treadle.engine.work import Work
from treadle.git.checkout import Checkout
from treadle.git.hooks import Refusal, has_hook, hooked_message, make_commit, run_hook
from treadle.journal.records import Proof
from treadle.plan.model import Step

_WHY = "treadle: {}"


def commit_message(step: Step, run: str, proof: Proof) -> str:
    return f"{step.commit}\n\nTreadle-Run: {run}\nTreadle-Step: {step.id}\nTreadle-Proof: {proof}\n"


async def land(work: Work) -> list[str]:
    """The step's commits. Raises `Refusal` if a message hook or signing says no."""
    progress = work.progress
    if work.step.commit is None:
        return await _leave_to_plan(work)
    progress.commits = [await _commit(work, checkout) for checkout in work.home]
    progress.phase = "landing"
    spans = [
        [name, c.base.head, new]
        for name, c, new in zip(work.step.repos, work.home, progress.commits, strict=True)
        if new
    ]
    with work.run.journal.together(durable=True):
        work.save()
        work.run.journal.attempt(work.step.id, progress.seq, spans=spans)
    for checkout, commit in zip(work.home, progress.commits, strict=True):
        base = checkout.base
        if commit:
            # The index goes first, so that once the branch has moved nothing is left to do.
            await checkout.publish(checkout.staged_index)
            refs = {base.ref: commit}
            if not work.is_kept:  # as when no check has run. The commit itself will do.
                refs[work.attempt_ref] = commit
            await checkout.repo.update_refs(_WHY.format(work.step.id), refs, {base.ref: base.head})
        checkout.advance(commit or base.head)
    return [commit for commit in progress.commits if commit]


async def _commit(work: Work, checkout: Checkout) -> str | None:
    if not checkout.now.changes:
        return None
    repo, head = checkout.repo, checkout.base.head
    tree = await checkout.stage()
    if any(change.path in checkout.loose for change in checkout.now.changes):
        await work.keep()  # nothing else holds what those files were
        if not await repo.changes(head, tree):
            return None
    assert work.progress.proof
    message = work.run.secrets.mask(commit_message(work.step, work.run.id, work.progress.proof))
    message = await hooked_message(repo, message, checkout.staged_index, work.step.check_timeout)
    return await make_commit(repo, tree, head, message)


async def _leave_to_plan(work: Work) -> list[str]:
    await work.keep()
    commits = []
    for checkout, tip in zip(work.home, work.progress.tips, strict=True):
        if tip != checkout.base.head:
            commits += (
                await checkout.repo.git("rev-list", "--reverse", tip, f"^{checkout.base.head}")
            ).split()
        await checkout.carry(tip)
    return commits


async def finish_landing(work: Work) -> list[str] | None:
    """After a kill: if any of the step's commits has reached its branch, see that all have."""
    landed = {}
    for checkout, commit in zip(work.home, work.progress.commits, strict=True):
        rebased = (await checkout.repo.trailers(work.run.id, checkout.base.head)).get(work.step.id)
        if commit and (rebased or await checkout.repo.is_ancestor(commit, "HEAD")):
            landed[checkout] = rebased or commit
    if not landed:
        return None
    for checkout, commit in zip(work.home, work.progress.commits, strict=True):
        if commit and checkout not in landed:
            base = checkout.base
            await checkout.repo.git("read-tree", "--reset", "-i", commit)
            await checkout.repo.update_refs(
                _WHY.format(work.step.id), {base.ref: commit}, {base.ref: base.head}
            )
            landed[checkout] = commit
        await checkout.start()
    return list(landed.values())


async def post_commit(work: Work) -> None:
    """As in git, this hook cannot fail a commit. What it writes is not the next step's work."""
    for checkout, commit in zip(work.home, work.progress.commits, strict=False):
        if commit and has_hook(checkout.repo, "post-commit"):
            try:
                async with work.run.guarded(work.step):
                    await run_hook(checkout.repo, "post-commit", index=None, seconds=work.step.check_timeout)
            except Refusal as refusal:
                work.run.warn(work.step.id, f"the post-commit hook failed: {refusal.output}")
            await checkout.start()
