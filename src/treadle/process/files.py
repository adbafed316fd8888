"""Writing a file so that a kill or a full disk leaves the old one or the new one."""

import os
from pathlib import Path


def replace_file(path: Path, data: bytes) -> None:
    """One of treadle's own, which several processes may write at once."""
    new = path.with_suffix(f".{os.urandom(4).hex()}")
    new.write_bytes(data)
    new.replace(path)


def replace_durably(path: Path, data: bytes) -> None:
    """One that must outlive a power cut. It keeps its mode, and the next try reuses what a kill leaves."""
    new = path.with_name(f".{path.name}.treadle")
    with new.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if path.exists():
        new.chmod(path.stat().st_mode)
    new.replace(path)
