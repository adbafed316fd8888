"""Whether a repository is ready for a run."""

import os
import re
from pathlib import Path

from treadle.git.repo import Head, Repo
from treadle.plan.errors import Problem

OLDEST_GIT = (2, 38)
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


async def problems(repo: Repo, head: Head | None, in_use: bool) -> list[Problem]:
    """Without `in_use`, the run only branches off from this checkout."""
    found = too_old(await repo.git("version"))
    if head:
        found += _lock_problems(repo, head.ref) if in_use else []
    else:
        await repo.git("rev-parse", "--git-dir")  # where git cannot use the repository at all, it says why
        hint = 'make one: git commit --allow-empty -m "Start"'
        found.append(Problem(f"the repository {repo.root} has no first commit", hint))
    for who in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
        # Git would otherwise make an address up from the host's name.
        strict = () if "EMAIL" in os.environ else ("-c", "user.useConfigOnly=true")
        if (await repo.run(*strict, "var", who)).status:
            hint = (
                'set it: git config --global user.name "Your Name" && git config --global user.email ADDRESS'
            )
            found.append(Problem("git has no identity to commit with", hint))
    if in_use and (what := unfinished(repo)):
        found.append(Problem(f"a {what} is under way in {repo.root}", f"finish it, or: git {what} --abort"))
    return found


def too_old(version: str) -> list[Problem]:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_GIT:
        return []
    return [Problem(f"{version} is too old", "treadle needs git {}.{} or later".format(*OLDEST_GIT))]


def unfinished(repo: Repo) -> str | None:
    """The git command that is half done here, if any."""
    return next((what for name, what in _UNFINISHED.items() if (repo.git_dir / name).exists()), None)


def _lock_problems(repo: Repo, ref: str) -> list[Problem]:
    """Lock files that would stop a commit. Those whose owner is surely dead are removed."""
    found = []
    for lock in {repo.git_dir / "index.lock", repo.git_dir / "HEAD.lock", *_shared_locks(repo, ref)}:
        if not lock.exists():
            continue
        if not _is_stale(repo, lock):
            hint = "if no git command is running there, delete that file"
            found.append(Problem(f"git's lock file {lock} is in the way", hint))
        else:
            lock.unlink()
    return found


def _shared_locks(repo: Repo, ref: str) -> list[Path]:
    return [
        repo.common_dir / "packed-refs.lock",
        *([repo.common_dir / f"{ref}.lock"] if ref != "HEAD" else []),
    ]


def _is_stale(repo: Repo, lock: Path) -> bool:
    import psutil

    # A runner that was killed while publishing an index leaves a lock that is a link to ours.
    ours = repo.private.exists() and any(lock.samefile(path) for path in repo.private.iterdir())
    return ours or lock.stat().st_mtime < psutil.boot_time()
