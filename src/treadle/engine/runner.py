"""The life of a run: hold the checkout, examine it, walk the Plan, and end in good order."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from treadle.engine import story
from treadle.engine.continuation import Start
from treadle.engine.decide import Failure
from treadle.engine.hold import Hold
from treadle.engine.resume import clear_leftovers
from treadle.engine.run import Run
from treadle.engine.session import Loader, Session
from treadle.engine.walk import take_up, walk
from treadle.git.checkout import Checkout
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.journal.recorder import Listener, Recorder
from treadle.plan.errors import Trouble
from treadle.process import locks
from treadle.process.awake import stay_awake
from treadle.process.pool import Pool


async def execute(load: Loader, start: Start, listener: Listener | None) -> str:
    """Run a plan to its end, and return the run's id. Cancelling this stops the run."""
    with ExitStack() as stack:
        pool = stack.enter_context(Pool())
        plan, problems = load()
        hold = stack.enter_context(Hold(pool))
        await hold.take(plan.repos.values())
        session = Session(plan, start, pool)
        await session.examine(problems)
        db = stack.enter_context(connect(create=True))
        if session.past.leftovers and session.past.todo and not session.past.gate_closed:
            await _clear_leftovers(session, db, listener)
            warnings, (plan, problems) = session.warnings, load()  # the plan may have been among them
            session = Session(plan, start, pool)
            session.warnings += warnings
            await session.examine(problems)
        if session.past.gate_closed:
            return session.id
        hold.sign(session.id)
        run = Run(plan, Recorder(db, session.id, session.secrets, listener), pool, session.guards)
        await _live(run, session)
        return run.id


async def _clear_leftovers(session: Session, db: sqlite3.Connection, listener: Listener | None) -> None:
    assert session.past.earlier
    plan = session.plan
    run = Run(
        plan, Recorder(db, session.past.earlier, session.secrets, listener), session.pool, session.guards
    )
    run.edited_sources = session.past.edited_sources
    for name, progress in session.past.leftovers.items():
        step = next((step for step in plan.steps if step.id == name), replace(plan.steps[0], id=name))
        checkouts = [Checkout(session.repos[repo]) for repo in step.repos]
        await clear_leftovers(await take_up(run, step, checkouts, progress))


async def _live(run: Run, session: Session) -> None:
    again = f"treadle resume {run.id}"
    walking = asyncio.create_task(_walk(run, session))
    awake = asyncio.create_task(stay_awake(run.pool))
    with _alive(run.id, walking.cancel):
        try:
            story.record_start(run, session)
            story.record_end(run, *story.outcome(run, await walking))
        except asyncio.CancelledError:
            story.record_end(run, "stopped", "it was stopped", again)
            if (task := asyncio.current_task()) and task.cancelling():
                raise
        except (Trouble, OSError, sqlite3.OperationalError) as error:
            for name, row in queries.step_rows(run.journal.db, run.id).items():
                if row["state"] in ("running", "waiting"):
                    run.journal.step(name, state="failed", reason=str(error))
            story.record_end(run, "failed", str(error), again)
        finally:
            awake.cancel()
            walking.cancel()
            await asyncio.wait([awake, walking])


@contextmanager
def _alive(run: str, stop: Callable[[], object]) -> Iterator[None]:
    """Be seen as running, and listen for `treadle stop`."""
    home.run_folder(run).mkdir(mode=0o700, parents=True, exist_ok=True)
    if not home.stop_bell(run).exists():
        os.mkfifo(home.stop_bell(run), 0o600)
    bell = os.open(home.stop_bell(run), os.O_RDWR | os.O_NONBLOCK)
    lock = locks.acquire(home.live_lock(run), wait=True)
    assert lock is not None
    loop = asyncio.get_running_loop()

    def rung() -> None:
        loop.remove_reader(bell)
        stop()

    loop.add_reader(bell, rung)
    try:
        yield
    finally:
        loop.remove_reader(bell)
        os.close(bell)
        os.close(lock)


async def _walk(run: Run, session: Session) -> dict[str, Failure]:
    past = session.past
    checkouts = {name: Checkout(repo) for name, repo in session.repos.items()}
    resumed = {name for step in past.todo if step.id in past.unfinished for name in step.repos}
    for name, checkout in checkouts.items():
        if past.todo and name not in resumed:
            await checkout.start(session.statuses[name])
    return await walk(run, past.todo, checkouts, past.unfinished)
