"""The remote `origin`."""

import os
import re

from treadle.git.repo import Repo
from treadle.plan.errors import Trouble
from treadle.process.output import Text, last_lines
from treadle.process.pool import Job


def slug(repo: Repo) -> str:
    """`owner/name`."""
    url = repo.config.get("remote.origin.url", "").rstrip("/").removesuffix(".git")
    return "/".join(re.split("[/:]", url)[-2:])


async def talk(repo: Repo, *args: str) -> str:
    """A git command that may use the network or the user's hooks. Unlike `Repo.git`, it can be cut short."""
    out, err = Text(), Text(head=0)
    if await repo.pool.stream(Job(["git", *args], repo.root, {"GIT_TERMINAL_PROMPT": "0"}), out, err):
        raise Trouble(f"git {' '.join(args)} failed: {last_lines(err.result() or out.result(), 5)}")
    return out.result()


async def fetch(repo: Repo, ref: str) -> str:
    """The commit of one of its refs. FETCH_HEAD will not do, since runs share it."""
    ours = f"refs/treadle/fetched/{os.urandom(6).hex()}"
    await talk(repo, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "origin", f"+{ref}:{ours}")
    commit = await repo.git("rev-parse", f"{ours}^0")
    await repo.git("update-ref", "-d", ours)
    return commit


async def default_branch(repo: Repo) -> str:
    listed = await talk(repo, "ls-remote", "--symref", "origin")
    if found := re.search(r"(?m)^ref: refs/heads/(\S+)\tHEAD$", listed):
        return found[1]
    branches = re.findall(r"(?m)\trefs/heads/(\S+)$", listed)
    if not (usual := [name for name in ("main", "master") if name in branches] or branches[:1]):
        raise Trouble("origin has no branch; push one first")
    return str(usual[0])


async def tip(repo: Repo, branch: str) -> str | None:
    listed = (
        line.split()
        for line in (await talk(repo, "ls-remote", "origin", f"refs/heads/{branch}")).splitlines()
    )
    return next((commit for commit, ref in listed if ref == f"refs/heads/{branch}"), None)
