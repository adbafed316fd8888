"""Running plans."""

import asyncio
import inspect
import logging
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Unpack

from treadle.api import StrPath
from treadle.api.live import HOSTS
from treadle.api.look import status
from treadle.api.options import Options, PlanSource, as_source
from treadle.api.starts import prepare, recall
from treadle.api.waiting import wait_for
from treadle.engine.runner import execute
from treadle.engine.start.continuation import Start
from treadle.engine.start.session import Loader
from treadle.journal.database import embedded
from treadle.journal.records import Event, EventType, RunStatus
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.model import Plan
from treadle.plan.naming import is_packet
from treadle.plan.task import Task

#: Called for every event, or by the event's type.
OnEvent = Callable[[Event], object] | Mapping[EventType, Callable[[Event], object]]


def run(plan: PlanSource | Plan, *, on_event: OnEvent | None = None, **options: Unpack[Options]) -> RunStatus:
    """Run a plan to its end. A failed run is a result; `Refused` means that nothing was started."""
    return wait_for(arun(plan, on_event=on_event, **options))


def resume(
    run: StrPath | None = None, *, on_event: OnEvent | None = None, **options: Unpack[Options]
) -> RunStatus:
    """Go on with a run. Options that are left out are as they last were."""
    return wait_for(aresume(run, on_event=on_event, **options))


async def arun(
    plan: PlanSource | Plan, *, on_event: OnEvent | None = None, **options: Unpack[Options]
) -> RunStatus:
    """`run`, in the caller's event loop. Cancelling it stops the run."""
    source = [] if isinstance(plan, Plan) else as_source(plan)
    if not options.get("embedded", any(isinstance(one, Task) or is_packet(one) for one in source)):
        return await _execute(*prepare(plan, options), on_event)
    with embedded():
        ended = await _execute(*prepare(plan, {"no_commit": True, **options}), on_event)
    return ended._replace(next=None, steps=[step._replace(log=None) for step in ended.steps])


async def aresume(
    run: StrPath | None = None, *, on_event: OnEvent | None = None, **options: Unpack[Options]
) -> RunStatus:
    return await _execute(*prepare(*recall(run, options)), on_event)


async def stream(
    plan: PlanSource | Plan, **options: Unpack[Options]
) -> AsyncGenerator[Event | RunStatus, None]:
    """Run a plan, and yield its events and at last its status. Closing the stream stops the run."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    task = asyncio.create_task(arun(plan, on_event=events.put_nowait, **options))
    task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
        yield task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _execute(loader: Loader, start: Start, on_event: OnEvent | None) -> RunStatus:
    callbacks: set[asyncio.Task[None]] = set()

    async def finish(callback: Awaitable[object]) -> None:
        with _logged():
            await callback

    def listener(event: Event) -> None:
        with _logged():
            call = on_event.get(event.type) if isinstance(on_event, Mapping) else on_event
            if call and inspect.isawaitable(result := call(event)):
                callbacks.add(task := asyncio.create_task(finish(result)))
                task.add_done_callback(callbacks.discard)

    HOSTS.append(threading.get_ident())
    try:
        ended = status(await execute(loader, start, listener if on_event else None))
    except (Trouble, OSError) as trouble:  # once the run has started, the engine records these as its failure
        raise Refused(Problem(str(trouble))) from trouble
    finally:
        HOSTS.remove(threading.get_ident())
    await asyncio.gather(*callbacks)
    return ended


@contextmanager
def _logged() -> Iterator[None]:
    """A host's callback must not cut a step short."""
    try:
        yield
    except Exception:
        logging.getLogger("treadle").exception("on_event failed")
