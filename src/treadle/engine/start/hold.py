"""Holding a checkout, so that it has one run at a time.

The runner alone holds `run.lock`. Its keepers share `run-keepers.lock`, which is free only once every
process that the run started is gone.
"""

import asyncio
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from treadle.git.locate import claim_id, private_dir
from treadle.plan.digest import digest
from treadle.plan.errors import Problem, Refused
from treadle.process import locks
from treadle.process.pool import Pool

#: A keeper ends its job within seconds, but lets a git command finish.
KEEPER_PATIENCE = 600


def name_for(shared: object) -> str:
    """What a run in a worktree holds in the user's checkout: its plan, or only its id."""
    return digest(ascii(shared).encode())


def is_starting(root: Path, run: str) -> bool:
    return locks.is_held(private_dir(root) / f"{name_for(run)}.lock")


class Hold:
    def __init__(self, pool: Pool, *, make: bool = True) -> None:
        """Without `make`, a checkout that treadle has never written to is not held, and stays so."""
        self._pool = pool
        self._make = make
        self._held: set[Path] = set()
        self._run_locks: list[int] = []
        self._keeper_locks: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.locks = [fd for fd in self._pool.locks if fd not in self._keeper_locks]
        for fd in (*self._keeper_locks, *self._run_locks):
            os.close(fd)

    async def take(self, roots: Iterable[Path], name: str = "run") -> None:
        """A run in a worktree holds only its plan in the user's checkout, under another `name`."""
        for root in roots:
            private = private_dir(root)
            if private / name in self._held or not (self._make or private.exists()):
                continue
            private.mkdir(mode=0o700, exist_ok=True)
            self._run_locks.append(await _run_lock(root, private / f"{name}.lock"))
            self._held.add(private / name)
            os.ftruncate(self._run_locks[-1], 0)
            deadline = time.monotonic() + KEEPER_PATIENCE
            while (fd := locks.acquire(private / f"{name}-keepers.lock")) is None:
                if time.monotonic() > deadline:
                    raise Refused(Problem(f"processes of an earlier run are still at work in {root}"))
                await asyncio.sleep(0.02)
            self._keeper_locks.append(fd)
            self._pool.locks.append(fd)
            claim_id(root)

    def sign(self, run: str) -> None:
        """Let whoever finds the checkout taken know by whom."""
        for fd in self._run_locks:
            os.pwrite(fd, run.encode(), 0)


async def _run_lock(root: Path, path: Path) -> int:
    for _ in range(250):  # a run that has only just started has not signed yet
        if (fd := locks.acquire(path)) is not None:
            return fd
        if path.read_text():
            break
        await asyncio.sleep(0.02)
    if not (run := path.read_text()):
        raise Refused(Problem(f"another treadle command is at work in {root}", "try again when it has ended"))
    raise Refused(
        Problem(
            f"run {run} is running in {root}", f"see it: treadle status {run}; end it: treadle stop {run}"
        )
    )
