"""Whether a repository is ready for a run."""

import os
import re
from contextlib import suppress
from pathlib import Path

from treadle.git.repo import Head, Repo
from treadle.plan.errors import Problem
from treadle.process.pool import both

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
    # Git would otherwise make an address up from the host's name.
    strict = () if "EMAIL" in os.environ else ("-c", "user.useConfigOnly=true")
    identities = both(*(repo.run(*strict, "var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER")))
    version, (author, committer) = await both(repo.git("version"), identities)
    found = too_old(version)
    if head:
        found += _lock_problems(repo, head.ref) if in_use else []
    else:
        await repo.git("rev-parse", "--git-dir")  # where git cannot use the repository at all, it says why
        hint = 'make one: git commit --allow-empty -m "Start"'
        found.append(Problem(f"the repository {repo.root} has no first commit", hint))
    if author.status or committer.status:
        hint = 'set it: git config --global user.name "Your Name" && git config --global user.email ADDRESS'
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


def clear_dead_locks(repo: Repo, run: str) -> None:
    """Those that a power cut has left on a run's own refs, and in its lanes."""
    lanes = list(repo.common_dir.glob("worktrees/lane-*"))
    locks = [
        *repo.common_dir.glob(f"refs/treadle/{run}/**/*.lock"),
        *(lock for lane in lanes for lock in (lane / "HEAD.lock", *_index_locks(lane / repo.private.name))),
    ]
    for lock in locks:
        _clear_if_dead(repo, lock)


def _lock_problems(repo: Repo, ref: str) -> list[Problem]:
    """Lock files that would stop a commit."""
    locks = [repo.git_dir / "index.lock", repo.git_dir / "HEAD.lock", repo.common_dir / "packed-refs.lock"]
    locks += [repo.common_dir / f"{ref}.lock"] if ref != "HEAD" else []
    hint = "if no git command is running there, delete that file"
    return [
        Problem(f"git's lock file {lock} is in the way", hint)
        for lock in (*locks, *_index_locks(repo.private))
        if not _clear_if_dead(repo, lock)
    ]


def _index_locks(private: Path) -> list[Path]:
    """Git's locks on our private indexes, as against the files that a runner holds."""
    return [lock for lock in private.glob("*.lock") if lock.with_suffix("").exists()]


def _clear_if_dead(repo: Repo, lock: Path) -> bool:
    """Remove a lock whose owner is surely dead. Returns whether it is gone."""
    with suppress(FileNotFoundError):
        made = lock.stat()
        # A runner that was killed while publishing an index leaves a lock that is a link to ours.
        ours = made.st_nlink > 1 and any(lock.samefile(path) for path in repo.private.glob("*"))
        if not ours and not _is_from_before_boot(made.st_mtime, repo.root):
            return False
        lock.unlink()
    return not lock.exists()


def _is_from_before_boot(made: float, root: Path) -> bool:
    """The time of the boot leaps with the clock, so it proves nothing while a git is at work here."""
    import psutil

    return made < psutil.boot_time() and not any(
        process.info["name"] == "git" and Path(process.info["cwd"] or "").is_relative_to(root)
        for process in psutil.process_iter(["name", "cwd"])
    )
