"""Keeping what only a worktree holds, before that is removed."""

from pathlib import Path

from treadle.git.checkout import Checkout
from treadle.git.commits import is_stranded
from treadle.git.furnished import furnished
from treadle.git.guard import Guard
from treadle.git.ignore import caches_in
from treadle.git.repo import Repo
from treadle.plan.errors import some


async def uncommitted(repo: Repo) -> list[str]:
    """What differs from HEAD in one of our worktrees, beyond caches and what `copy` and `setup` put there."""
    ours = tuple(furnished(repo))
    status = await repo.status()
    return [p for p, code in status.items() if code != "??" or not (caches_in(p) or p.startswith(ours))]


async def rescue(repo: Repo, folder: Path, run: str, dry_run: bool = False) -> str | None:
    """Put it under a ref that no clean-up removes, and say what it is and where."""
    inner = await Repo.open(folder, repo.pool)
    await Guard(inner).put_back(lambda _: None)
    paths, head = await uncommitted(inner), await inner.head()
    if not head or not (paths or await is_stranded(repo, head.commit)):
        return None
    what = f"changes to {some(paths)}" if paths else "commits"
    if dry_run:
        return f"{what}, in {folder}"
    checkout, ref = Checkout(inner), f"refs/treadle/rescued/{run}/{folder.name}"
    await checkout.start()
    commit = head.commit
    if paths:
        commit = await inner.commit_tree(checkout.base.tree, [commit], f"Left in a worktree of {run}\n")
    ref += f"-{commit[:8]}" if await repo.resolve(ref) else ""
    await repo.update_refs("treadle: rescue", {ref: commit})
    return f"{what}, kept under {ref}"
