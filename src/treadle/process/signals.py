"""Turning a signal into a cancellation, for the programs that are treadle's own."""

import asyncio
import signal
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


def run_until_signal(work: Awaitable[T]) -> T | None:
    """`None` if a signal ended the work."""

    async def main() -> T | None:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(
                    number, lambda: task.cancelling() or task.cancel()
                )
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    return asyncio.run(main())
