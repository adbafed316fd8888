"""The tracked files whose edits git has been told not to see: assume-unchanged and skip-worktree."""

from pathlib import Path

from treadle.git.repo import Repo

#: For each of the two flags, the paths that have it.
Hidden = dict[str, tuple[str, ...]]


async def find(repo: Repo) -> Hidden:
    """In the real index. No file is looked at."""
    flagged = [line for line in await repo.names("ls-files", "-z", "-v") if line[0] != "H"]
    # A sparse checkout uses the second flag itself, and git drops it there from any file that exists.
    skips = "" if repo.enabled("core.sparsecheckout") else "Ss"
    found = {
        "assume-unchanged": tuple(line[2:] for line in flagged if line[0] in "hs"),
        "skip-worktree": tuple(line[2:] for line in flagged if line[0] in skips),
    }
    return {flag: paths for flag, paths in found.items() if paths}


async def set_flags(repo: Repo, index: Path, hidden: Hidden, *, on: bool) -> None:
    present = set(await repo.names("ls-files", "-z", index=index)) if hidden else set()
    for flag, paths in hidden.items():
        names = "".join(f"{path}\0" for path in paths if path in present)
        option = f"--{flag}" if on else f"--no-{flag}"
        await repo.git("update-index", option, "-z", "--stdin", stdin=names, index=index)
