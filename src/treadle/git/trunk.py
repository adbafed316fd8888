"""Moving a checked-out branch to a commit that was made somewhere else."""

import os

from treadle.git.repo import Head, Repo


async def fast_forward(repo: Repo, head: Head, commit: str, why: str) -> str | None:
    """Bring the files, the index and then the branch to `commit`, or say what is in the way."""
    changes = await repo.changes(head.commit, commit)
    # Git would overwrite an ignored file without a word.
    if present := [c.path for c in changes if c.is_addition and os.path.lexists(repo.root / c.path)]:
        others = await repo.names("--literal-pathspecs", "ls-files", "-z", "-o", "--", *present[:1000])
        if others:
            return f"untracked files would be overwritten: {', '.join(others[:8])}"
    update = ("read-tree", "-m", "-u", "--no-recurse-submodules", head.commit, commit)
    if (await repo.run(*update)).status:
        await repo.run("update-index", "-q", "--refresh")  # a file that was only touched counts as edited
        if (done := await repo.run(*update)).status:
            return os.fsdecode(done.err).strip().partition("\n")[0].removeprefix("error: ")
    await repo.update_refs(why, {head.ref: commit}, {head.ref: head.commit})
    return None


async def finish_fast_forward(repo: Repo, commit: str, why: str) -> None:
    """After a kill between the index and the branch."""
    head, parent = await repo.head(), await repo.resolve(f"{commit}^")
    if head and head.commit == parent:
        wanted = {change.path for change in await repo.changes(parent, commit)}
        if wanted.isdisjoint(
            change.path for change in await repo.index_changes(commit, repo.git_dir / "index")
        ):
            await repo.update_refs(why, {head.ref: commit}, {head.ref: parent})
