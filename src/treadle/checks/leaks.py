"""Finding secrets that a change adds to a repository."""

import mmap
import os
from collections.abc import Iterable
from pathlib import Path

from treadle.git.repo import ABSENT, Change, Repo
from treadle.process.secrets import Secrets


async def leaks(
    repo: Repo, head: str, changes: Iterable[Change], secrets: Secrets, tip: str | None = None
) -> list[str]:
    """`NAME in PLACE` for each secret in a changed file, or a commit up to `tip`, that was not in `head`."""
    if not secrets.names:
        return []
    hits: dict[str, str] = {}
    for change in changes:
        if change.new.mode != ABSENT:
            hits |= dict.fromkeys(_secrets_in(repo.root, change.path, secrets), change.path)
    if tip and tip != head:
        hits |= await _secrets_in_commits(repo, head, tip, secrets)
    found = []
    for value, path in hits.items():
        # On standard input, so that it shows in no process list. Git searches line by line.
        longest = max(value.splitlines(), key=len)
        if (await repo.run("grep", "--quiet", "--fixed-strings", "-f", "-", head, stdin=longest)).status:
            found.append(f"{secrets.names[value]} in {path}")
    return found


async def _secrets_in_commits(repo: Repo, head: str, tip: str, secrets: Secrets) -> dict[str, str]:
    """Every new object is read, since a later commit may have removed the secret again."""
    listing = await repo.git("rev-list", "--objects", tip, f"^{head}")
    objects = dict(line.partition(" ")[::2] for line in listing.split("\n") if line)
    data = (await repo.run("cat-file", "--batch", stdin="".join(f"{oid}\n" for oid in objects))).out
    hits, end = {}, -1
    for path in objects.values():
        start = data.index(b"\n", end + 1) + 1
        end = start + int(data[end + 1 : start].split()[2])
        for value in secrets.names:
            if data.find(os.fsencode(value), start, end) >= 0:
                hits[value] = f"{path or 'a message or a name'}, in the commits {head[:10]}..{tip[:10]}"
    return hits


def _secrets_in(root: Path, path: str, secrets: Secrets) -> list[str]:
    file = root / path
    name = path + (os.readlink(file) if file.is_symlink() else "")
    found = [value for value in secrets.names if value in name]
    if file.is_file() and not file.is_symlink() and file.stat().st_size:
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            found += [value for value in secrets.names if content.find(os.fsencode(value)) >= 0]
    return found
