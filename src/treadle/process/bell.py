"""A named pipe on which a process listens, so that no process id is ever stored or signalled."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def ring(path: Path, word: bytes) -> None:
    with suppress(OSError):  # nobody is listening
        bell = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(bell, word)
        finally:
            os.close(bell)


@contextmanager
def listening(path: Path) -> Iterator[int]:
    with suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    bell = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    try:
        yield bell
    finally:
        path.unlink(missing_ok=True)
        os.close(bell)
