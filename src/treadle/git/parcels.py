"""Parcels: commits that carry a tree and some files between machines, under refs on a remote."""

import asyncio
import os
import re
from collections.abc import Mapping
from pathlib import Path

from treadle.git.remote import talk
from treadle.git.repo import Repo
from treadle.plan.errors import Trouble

#: The address of the journal's mark that lists the remotes to which a run has sent any.
REMOTES = "_remotes"
#: Where a parcel has its tree.
_TREE = "tree"
#: The user's settings for `git push` are meant for branches, and their hook may run a whole test suite.
_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
#: How long to wait before each further try, and for a list of refs.
_PAUSES, _ANSWER_SECONDS = (1, 4), 15


async def pack(repo: Repo, parent: str, tree: str, files: Mapping[str, str | Path]) -> str:
    """Each file is given by its text, or its path."""
    lines = [f"040000 tree {tree}\t{_TREE}\n"]
    for name, content in files.items():
        source, text = (str(content), "") if isinstance(content, Path) else ("--stdin", content)
        blob = await repo.git("hash-object", "-w", "--no-filters", source, stdin=text)
        lines.append(f"100644 blob {blob}\t{name}\n")
    # No two parcels are the same, so that the commit can stand for the job.
    message = f"A parcel of treadle's, {os.urandom(8).hex()}\n"
    return await repo.commit_tree(await repo.git("mktree", stdin="".join(lines)), [parent], message)


def tree_of(parcel: str) -> str:
    return f"{parcel}:{_TREE}"


async def read(repo: Repo, parcel: str, name: str) -> bytes:
    """Empty if the parcel has no such file."""
    return (await repo.run("cat-file", "blob", f"{parcel}:{name}")).out


async def send(repo: Repo, remote: str, parcel: str, ref: str) -> None:
    await _persist(repo, *_PUSH, "--", remote, f"{parcel}:{ref}")


async def receive(repo: Repo, remote: str, parcel: str, ref: str) -> None:
    """The ref only brings it here. What counts is the commit that was named."""
    await _persist(repo, *_FETCH, "--no-auto-gc", "--", remote, ref)
    if not await repo.resolve(f"{parcel}^{{commit}}"):
        raise Trouble(f"{ref} on {remote} does not hold the commit {parcel}")


async def listed(repo: Repo, remote: str, run: str) -> list[str]:
    """A run's refs on the remote."""
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            lines = await talk(repo, "ls-remote", "--", remote, f"refs/treadle/{run}/*")
    except TimeoutError:
        raise Trouble(f"{remote} gave no answer in {_ANSWER_SECONDS} s") from None
    return re.findall(rf"(?m)\t(refs/treadle/{re.escape(run)}/\S+)$", lines)


async def remove(repo: Repo, remote: str, refs: list[str]) -> None:
    for at in range(0, len(refs), 500):
        await talk(repo, *_PUSH, "--delete", "--", remote, *refs[at : at + 500])


async def _persist(repo: Repo, *args: str) -> None:
    for pause in _PAUSES:
        try:
            await talk(repo, *args)
            return
        except Trouble:
            await asyncio.sleep(pause)
    await talk(repo, *args)
