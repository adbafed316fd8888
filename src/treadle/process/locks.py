"""Liveness is a held `flock`: the kernel frees it when its holder dies, however that happens."""

import fcntl
import os


def acquire(path: str | os.PathLike[str], *, wait: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or `None` if another one does."""
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(fd)
        return None
    return fd


def is_held(path: str | os.PathLike[str], *, wait: bool = False) -> bool:
    """With `wait`, this returns only once the lock is free."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def hold(path: str | os.PathLike[str]) -> int:
    """Wait for the lock, and take it."""
    fd = acquire(path, wait=True)
    assert fd is not None
    return fd
