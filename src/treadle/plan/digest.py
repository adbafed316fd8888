"""The digest by which a file or a text is recognised later."""

import hashlib
import os


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def file_digest(path: str | os.PathLike[str]) -> str | None:
    """`None` where there is no readable regular file."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
