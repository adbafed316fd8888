"""The live schedulers. Each holds a lock of its own, and listens on a bell beside it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treadle.journal import queue
from treadle.process import bell, locks

STOP, LOOK = b"!", b"?"


def _folder() -> Path:
    return queue.folder() / "schedulers"


def log() -> Path:
    """Where detached schedulers write."""
    return queue.folder() / "scheduler.log"


@contextmanager
def present() -> Iterator[int]:
    """Be seen as a scheduler. This gives the bell."""
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    new = _folder() / f"{os.urandom(6).hex()}.new"
    lock = locks.hold(new)
    try:
        with bell.listening(new.with_suffix(".fifo")) as listening:
            new.rename(new.with_suffix(".lock"))  # only now: a lock that is free is taken for a dead one's
            yield listening
    finally:
        new.with_suffix(".lock").unlink(missing_ok=True)
        os.close(lock)


def schedulers() -> list[Path]:
    found = []
    for lock in _folder().glob("*.lock"):
        if locks.is_held(lock):
            found.append(lock)
        else:
            lock.with_suffix(".fifo").unlink(missing_ok=True)
            lock.unlink(missing_ok=True)
    return found


def wake() -> None:
    for lock in schedulers():
        bell.ring(lock.with_suffix(".fifo"), LOOK)


def stop_all() -> int:
    """Returns how many there were, once they have ended."""
    found = schedulers()
    for lock in found:
        bell.ring(lock.with_suffix(".fifo"), STOP)
    for lock in found:
        locks.is_held(lock, wait=True)
    return len(found)
