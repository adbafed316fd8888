"""The files that treadle's own output goes to, as in `> run.log` or `| tee run.log`."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


def among(root: Path, paths: Iterable[str]) -> set[str]:
    found = set()
    for path in paths:
        if not files():
            break
        with suppress(OSError):
            status = os.lstat(root / path)
            if (status.st_dev, status.st_ino) in files():
                found.add(path)
    return found


@cache
def files() -> frozenset[tuple[int, int]]:
    """The device and inode of each."""
    outputs = []
    for fd in (1, 2):
        with suppress(OSError):
            outputs.append(os.fstat(fd))
    found, seen = set(), set()
    for output in outputs:  # which grows, along the pipeline
        if (key := (output.st_dev, output.st_ino)) in seen:
            continue
        seen.add(key)
        if stat.S_ISREG(output.st_mode):
            found.add(key)
        elif stat.S_ISFIFO(output.st_mode):
            outputs += _written_by_readers(output)
    return frozenset(found)


def _written_by_readers(pipe: os.stat_result) -> Iterator[os.stat_result]:
    """Only Linux tells who reads a pipe."""
    name = f"pipe:[{pipe.st_ino}]"
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        links = _links(pid)
        if any(target == name and not _writes(link) for link, target in links.items()):
            for link in filter(_writes, links):
                with suppress(OSError):
                    yield os.stat(link)


def _links(pid: str) -> dict[str, str]:
    """A process may end, or close a file, at any moment."""
    found = {}
    with suppress(OSError):
        for fd in os.listdir(f"/proc/{pid}/fd"):
            link = f"/proc/{pid}/fd/{fd}"
            with suppress(FileNotFoundError):
                found[link] = os.readlink(link)
    return found


def _writes(link: str) -> bool:
    """The link's own mode is the one that the file was opened with."""
    try:
        return bool(os.lstat(link).st_mode & stat.S_IWUSR)
    except OSError:
        return False
