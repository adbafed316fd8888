"""Holding off idle sleep while a run is alive."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path

from treadle.process.pool import CannotStart, Job, Pool

_INHIBITORS = (
    ["caffeinate", "-i"],
    ["systemd-inhibit", "--what=idle", "--who=treadle", "--why=A plan is running", "sleep", "infinity"],
)


async def stay_awake(pool: Pool) -> None:
    """Runs until it is cancelled, or returns where the system offers no way."""
    await asyncio.sleep(1)  # a run that is over by then need not pay for another process
    for argv in _INHIBITORS:
        if shutil.which(argv[0]):
            with suppress(CannotStart):
                await pool.stream(Job(argv, Path("/")), lambda _: None)
