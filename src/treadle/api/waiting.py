"""Calling a coroutine from plain code, in any host."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from treadle.process.pool import Pool

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Unlike `asyncio.run`, this works under a running loop too, and installs no signal handler.

    The work has a thread of its own, so Ctrl-C reaches it as a cancellation, and never in mid-write.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work, context=contextvars.copy_context())
    over = threading.Event()

    def drive() -> None:
        try:
            loop.run_until_complete(asyncio.wait([task]))
            loop.run_until_complete(loop.shutdown_default_executor())
        finally:
            over.set()

    threading.Thread(target=drive).start()
    try:
        over.wait()
    finally:
        if not over.is_set():
            loop.call_soon_threadsafe(task.cancel)
            over.wait()
        loop.close()
    return task.result()


def with_pool(work: Callable[[Pool], Coroutine[Any, Any, T]]) -> T:
    """The same, for work that starts programs. None of them outlives it."""

    async def pooled() -> T:
        with Pool() as pool:
            return await work(pool)

    return wait_for(pooled())
