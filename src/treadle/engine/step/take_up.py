"""Giving a step its home: the checkouts or a lane, as they are now or as it left them."""

import json

from msgspec.structs import replace

from treadle.engine.homes.worktree import Worktree
from treadle.engine.run import Run
from treadle.engine.step.progress import Progress
from treadle.engine.step.work import Work
from treadle.git.checkout import Checkout
from treadle.git.hooks import has_message_hook
from treadle.journal import queries
from treadle.plan.model import TICKED, Step


async def take_up(run: Run, step: Step, progress: Progress | None) -> Work:
    return await _again(run, step, progress) if progress else await _anew(run, step)


async def _anew(run: Run, step: Step) -> Work:
    landed = len(run.ledger.landings)
    if run.plan.jobs > 1 or run.executor.is_remote:
        lane = await run.lanes.take((await run.gate.tip()).commit)
        run.current.clear()
        run.place.statuses.clear()
        return in_lane(run, step, lane, landed)
    home = [run.place.checkouts[name] for name in step.repos]
    for name, checkout in zip(step.repos, home, strict=True):
        if checkout not in run.current:
            status = run.place.statuses.pop(name, None)
            # The preflight has tried the message hooks since, and they may have written something.
            await checkout.start(None if has_message_hook(checkout.repo) else status)
            run.current.add(checkout)
    # A step may write beyond its home, which is then no later step's doing.
    run.current.intersection_update(home)
    run.place.statuses.clear()
    return _new_work(run, step, home, None, landed)


def in_lane(run: Run, step: Step, lane: Worktree, landed: int = 0) -> Work:
    """`landed` is how many of the run's landings the lane has."""
    return _new_work(run, step, [lane.checkout], lane, landed)


def _new_work(run: Run, step: Step, home: list[Checkout], lane: Worktree | None, landed: int) -> Work:
    earlier = len(queries.attempt_rows(run.journal.db, run.id, step.id))
    progress = Progress(
        lane=lane.number if lane else 0,
        repos=step.repos,
        bases=[checkout.base for checkout in home],
        trees=[checkout.base.tree for checkout in home],
        tips=[checkout.base.head for checkout in home],
        was_ticked=step.skip == TICKED,
        seq=earlier,
        number=earlier + 1,
        ledger_start=landed,
        ledger_now=landed,
    )
    if step.control and (row := queries.step_row(run.journal.db, run.id, step.id)):
        known = json.loads(row["control"] or "{}")
        progress.iteration, progress.earlier_advice = known.get("next", 1), known.get("advice", "")
        progress.earlier_commits = queries.commits(row)
        known |= {"iteration": progress.iteration, "max_iterations": step.control.max_iterations}
        run.journal.step(step.id, control=known)
    return Work(run, step, home, progress, lane)


async def _again(run: Run, step: Step, progress: Progress) -> Work:
    step = replace(step, repos=progress.repos)
    base = progress.bases[0]
    lane = await run.lanes.reopen(progress.lane, base.head) if progress.lane else None
    home = [lane.checkout] if lane else [run.place.checkouts[name] for name in step.repos]
    work = Work(run, step, home, progress, lane)
    if lane:
        await lane.guard.put_back(lambda text: run.warn(step.id, text))
        (lane.checkout.repo.git_dir / "index.lock").unlink(missing_ok=True)  # nobody else works here
        if progress.phase == "checks" or (progress.ended and progress.ended.code == "branch"):
            await lane.checkout.repo.detach(base.head)
    for checkout, its_base in zip(home, progress.bases, strict=True):
        await checkout.resume(its_base)
    if not lane:
        run.place.statuses.clear()
        run.current.update(home)
    if work.worktree and work.worktree.is_new:  # it had been deleted
        await home[0].scan()
        await home[0].show(progress.trees[0])
    if lane:
        lane.is_known, lane.is_new = True, False
    return work
