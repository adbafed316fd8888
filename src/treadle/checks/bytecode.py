"""Making sure that checks see a Python file as it is now.

Python trusts cached bytecode for as long as the source has the same size and the same second of
modification. A file that was swapped or repaired within one second would be checked as it was before.
"""

import asyncio
import glob
import struct
import time
from collections.abc import Iterable
from pathlib import Path


async def outdate_bytecode(root: Path, paths: Iterable[str]) -> None:
    for source in (root / path for path in paths if path.endswith(".py")):
        if source.is_file() and _has_stale_cache(source):
            await asyncio.sleep(min(1.1, int(source.stat().st_mtime) + 1.02 - time.time()))
            source.touch()


def _has_stale_cache(source: Path) -> bool:
    status = source.stat()
    stamp = struct.pack("<II", int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF)
    for cache in (source.parent / "__pycache__").glob(f"{glob.escape(source.stem)}.*.pyc"):
        with cache.open("rb") as file:
            if file.read(16)[8:] == stamp and cache.stat().st_mtime_ns <= status.st_mtime_ns:
                return True
    return False
