"""Finding secrets that a change adds to a repository."""

import mmap
import os
from collections.abc import Iterable
from pathlib import Path

from treadle.git.repo import ABSENT, Change, Repo
from treadle.process.secrets import Secrets


async def leaks(repo: Repo, head: str, changes: Iterable[Change], secrets: Secrets) -> list[str]:
    """`NAME in PATH` for each secret that is in a changed file, and was nowhere in `head`."""
    if not secrets.names:
        return []
    hits: dict[str, str] = {}
    for change in changes:
        if change.new.mode != ABSENT:
            hits |= dict.fromkeys(_secrets_in(repo.root, change.path, secrets), change.path)
    found = []
    for value, path in hits.items():
        # On standard input, so that it shows in no process list. Git searches line by line.
        longest = max(value.splitlines(), key=len)
        if (await repo.run("grep", "--quiet", "--fixed-strings", "-f", "-", head, stdin=longest)).status:
            found.append(f"{secrets.names[value]} in {path}")
    return found


def _secrets_in(root: Path, path: str, secrets: Secrets) -> list[str]:
    file = root / path
    name = path + (os.readlink(file) if file.is_symlink() else "")
    found = [value for value in secrets.names if value in name]
    if file.is_file() and not file.is_symlink() and file.stat().st_size:
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            found += [value for value in secrets.names if content.find(os.fsencode(value)) >= 0]
    return found
