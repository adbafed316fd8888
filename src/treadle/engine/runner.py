"""The life of a run: hold the checkout, examine it, walk the Plan, and end in good order."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager

from msgspec.structs import replace

from treadle.engine import closing, steering
from treadle.engine.abandon import abandon
from treadle.engine.budget import Meter
from treadle.engine.homes.lanes import Lanes
from treadle.engine.homes.rescue import uncommitted
from treadle.engine.notify import Notifier
from treadle.engine.room import with_lack_of_room
from treadle.engine.run import Run
from treadle.engine.start.continuation import Start
from treadle.engine.start.hold import Hold
from treadle.engine.start.opening import record_start
from treadle.engine.start.session import Loader, Session
from treadle.engine.step.progress import Progress
from treadle.engine.step.resume import clear_leftovers
from treadle.engine.step.take_up import take_up
from treadle.engine.walk import Walk
from treadle.git import ready
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.journal.decisions import git_in
from treadle.journal.recorder import Listener, Recorder
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.process import locks
from treadle.process.awake import stay_awake
from treadle.process.pool import Pool


async def execute(load: Loader, start: Start, listener: Listener | None) -> str:
    """Run a plan to its end, and return the run's id. Cancelling this stops the run."""
    async with AsyncExitStack() as stack:
        notifier = await stack.enter_async_context(Notifier(listener))  # it ends after the locks are freed
        pool = stack.enter_context(Pool())
        hold = stack.enter_context(Hold(pool))
        session = Session(load, start, pool, hold)
        try:
            await _make_ready(session, listener)
        except Trouble as trouble:
            raise Trouble(with_lack_of_room(str(trouble), session.plan)) from trouble
        if not session.past.held:
            db = stack.enter_context(connect(create=True))
            if session.past.todo:
                notifier.follow(session.id, session.plan, session.secrets)
            await _live(_run(session, Recorder(db, session.id, session.secrets, listener)), session)
        return session.id


async def _make_ready(session: Session, listener: Listener | None) -> None:
    await session.examine()
    if (past := session.past).held:
        return
    if past.earlier:
        for repo in session.place.repos.values():
            ready.clear_dead_locks(repo, past.earlier)
    await _abandon_jobs(session)
    if past.leftovers and past.todo:
        await _clear_leftovers(session, listener)
        await session.examine_again()  # the plan may have been among them
    session.hold.sign(session.id)
    await session.prepare()
    session.hold.sign(session.id)  # it may hold a worktree too by now


def _run(session: Session, journal: Recorder) -> Run:
    plan, past = session.plan, session.past
    run = Run(plan, journal, session.place)
    run.edited_sources, run.red = past.edited_sources, session.baseline.red
    run.executor = session.executor
    run.meter = Meter(plan.budget, journal, session.earlier["elapsed"] if session.earlier else 0)
    run.lanes = Lanes(run.id, session.place.origin, plan.furnishing, past.lanes)
    order = {landing.step: at for at, landing in enumerate(run.ledger.landings)}
    passed = (row for row in past.rows.values() if row["state"] == "passed")
    for row in sorted(passed, key=lambda row: order.get(row["id"], -1)):
        run.conversations[row["agent"]], run.answers[row["id"]] = row["conversation"], row["answer"]
    return run


async def _abandon_jobs(session: Session) -> None:
    """Those of the steps that start over."""
    if not (session.latest and session.past.todo) or locks.is_held(home.live_lock(session.latest["id"])):
        return
    with connect() as db:
        journal = Recorder(db, session.latest["id"], session.secrets, None)
        jobs = [
            abandon(session.executor, journal, name, progress.call)
            for name, row in queries.step_rows(db, journal.id).items()
            if (session.start.fresh or name in session.past.redo)
            and (progress := Progress.load(row["progress"]))
        ]
        session.warnings += [Problem(warning) for warning in await asyncio.gather(*jobs) if warning]


async def _clear_leftovers(session: Session, listener: Listener | None) -> None:
    assert session.past.earlier
    with connect() as db:
        run = _run(session, Recorder(db, session.past.earlier, session.secrets, listener))
        for name, progress in session.past.leftovers.items():
            step = run.steps.get(name) or replace(run.plan.steps[0], id=name)
            await clear_leftovers(await take_up(run, step, progress))


async def _live(run: Run, session: Session) -> None:
    with _alive(run.id, run.pool, lambda: walking.cancel(), lambda: steering.deliver(run)):
        record_start(run, session)  # if it cannot be, nothing has started
        walking = asyncio.create_task(_walk(run, session))
        tasks = [walking, *map(asyncio.create_task, (stay_awake(run.pool), run.meter.keep_time()))]
        try:
            closing.record_end(run, *await walking)
        except asyncio.CancelledError:
            closing.record_cut(run, "stopped", None)
            if (task := asyncio.current_task()) and task.cancelling():
                raise
        except (Trouble, OSError, sqlite3.OperationalError) as error:
            closing.record_cut(run, "failed", str(error))
        finally:
            for one in tasks:
                one.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            run.pool.close()  # so that what `setup` started is gone when the run is seen to have ended


@contextmanager
def _alive(run: str, pool: Pool, stop: Callable[[], object], ask: Callable[[], None]) -> Iterator[None]:
    """Be seen as running, and listen for `stop` and for people's requests."""
    home.run_folder(run).mkdir(mode=0o700, parents=True, exist_ok=True)
    if not home.stop_bell(run).exists():
        os.mkfifo(home.stop_bell(run), 0o600)
    bell = os.open(home.stop_bell(run), os.O_RDWR | os.O_NONBLOCK)
    lock = locks.hold(home.live_lock(run))
    shared = locks.hold(home.keepers_lock(run))
    pool.locks.append(shared)
    loop = asyncio.get_running_loop()

    def rung() -> None:
        if b"!" in os.read(bell, 4096):
            loop.remove_reader(bell)
            stop()
        else:
            ask()

    loop.add_reader(bell, rung)
    try:
        yield
    finally:
        loop.remove_reader(bell)
        pool.locks.remove(shared)
        for fd in (bell, shared, lock):
            os.close(fd)


async def _walk(run: Run, session: Session) -> closing.Outcome:
    if run.plan.flow:
        from treadle.engine.flow.stages import walk_flow

        failures = await walk_flow(run)
    else:
        failures = await Walk(run, session.past.todo, session.past.unfinished).walk()
    rows = queries.step_rows(run.journal.db, run.id).values()
    await run.lanes.remove_all_but(
        progress.lane for row in rows if (progress := Progress.load(row["progress"]))
    )
    if (outcome := closing.outcome(run, failures))[0] != "passed":
        return outcome
    if run.plan.fast_forward and run.place.worktree:
        return await _fast_forward(run, session)
    if run.plan.flow and not run.plan.landing and await uncommitted(run.place.main):
        run.warn(None, "no stage has committed the last of its work; a `git-commit` stage would")
        git = git_in(str(run.place.main.root), str(run.plan.root))
        return "passed", None, f"{git} add --all && {git} commit && {outcome[2]}"
    return outcome


async def _fast_forward(run: Run, session: Session) -> closing.Outcome:
    """Bring the user's branch to the run's, if it has not moved."""
    from treadle.engine.after.homecoming import Homecoming, Unlanded

    try:
        await session.hold.take([run.plan.root])
        await Homecoming(run.journal, run.place.origin, run.plan.furnishing).land("ff")
    except (Refused, Unlanded) as error:
        return "blocked", f"every step has passed, but {str(error).splitlines()[0]}", f"treadle land {run.id}"
    return "passed", None, f"treadle diff {run.id}"
