"""Walking a Plan. To resume is to walk it again, and skip what the journal says is done."""

import time
from collections.abc import Mapping

from treadle.engine.decide import Failure
from treadle.engine.progress import Progress
from treadle.engine.run import Run
from treadle.engine.step import run_step
from treadle.engine.work import Work
from treadle.git.checkout import Checkout
from treadle.journal import queries
from treadle.plan.errors import some
from treadle.plan.model import Step


async def walk(
    run: Run, todo: list[Step], checkouts: Mapping[str, Checkout], unfinished: Mapping[str, Progress]
) -> dict[str, Failure]:
    """Why each step that did not pass did not."""
    failures: dict[str, Failure] = {}
    unmet: set[str] = set()
    leftovers: Work | None = None
    for step in sorted(todo, key=lambda step: step.id not in unfinished):
        if lacking := unmet.intersection(step.needs or ()):
            unmet.add(step.id)
            run.journal.step(step.id, state="skipped", reason=f"it needs {some(sorted(lacking))}")
            continue
        if leftovers:
            await leftovers.clear()
        work = await take_up(run, step, [checkouts[name] for name in step.repos], unfinished.get(step.id))
        failure = _not_clean(work) if step.id not in unfinished else None
        if failure:
            run.journal.step(step.id, state="failed", reason=failure.text)
        else:
            _announce(work, step.id in unfinished)
            failure = await run_step(work, step.id in unfinished)
        leftovers = work if failure else None
        if failure:
            failures[step.id] = failure
            unmet.add(step.id)
            if failure.halts or not run.plan.keep_going:
                break
    if leftovers and run.plan.rollback and not failures[leftovers.step.id].halts:
        await leftovers.clear()
    return failures


async def take_up(run: Run, step: Step, home: list[Checkout], progress: Progress | None) -> Work:
    if progress:
        for checkout, base in zip(home, progress.bases, strict=True):
            await checkout.resume(base)
        return Work(run, step, home, progress)
    earlier = queries.attempt_rows(run.journal.db, run.id, step.id)
    progress = Progress(
        bases=[checkout.base for checkout in home],
        trees=[checkout.base.tree for checkout in home],
        tips=[checkout.base.head for checkout in home],
        seq=len(earlier),
        number=len(earlier) + 1,
    )
    return Work(run, step, home, progress)


def _announce(work: Work, resumed: bool) -> None:
    journal, step = work.run.journal, work.step
    with journal.together():
        times = {} if resumed else {"started_at": time.time()}
        journal.step(step.id, state="running", reason=None, log=str(work.log.path), ended_at=None, **times)
        journal.event("step.started", f"{'resumed' if resumed else 'started'}: {step.title}", step.id)


def _not_clean(work: Work) -> Failure | None:
    dirt = [path for checkout in work.home for path in work.shown(checkout, checkout.loose)]
    if not dirt or not work.run.plan.require_clean:
        return None
    return Failure(
        "dirty", f"a clean tree is required, and these are not committed: {some(dirt)}", halts=True
    )
