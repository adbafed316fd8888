"""Moving a checked-out branch to a commit that was made somewhere else."""

import os

from treadle.git.repo import ABSENT, Change, Head, Repo
from treadle.plan.errors import Trouble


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
        await _undo_cut_update(repo, changes)
        await repo.run("update-index", "-q", "--refresh")  # a file that was only touched counts as edited
        if (done := await repo.run(*update)).status:
            if await _undo_cut_update(repo, changes):
                raise Trouble(f"git cannot write in {repo.root}: {os.fsdecode(done.err).strip()}")
            return os.fsdecode(done.err).strip().partition("\n")[0].removeprefix("error: ")
    await repo.update_refs(why, {head.ref: commit}, {head.ref: head.commit})
    return None


async def finish_fast_forward(repo: Repo, commit: str, why: str) -> None:
    """After a kill between the index and the branch."""
    head, parent = await repo.head(), await repo.resolve(f"{commit}^")
    if head and head.commit == parent:
        changes = await repo.changes(parent, commit)
        if {change.path for change in changes}.isdisjoint(
            change.path for change in await repo.index_changes(commit, repo.git_dir / "index")
        ):
            await repo.update_refs(why, {head.ref: commit}, {head.ref: parent})
        else:
            await _undo_cut_update(repo, changes)


async def _undo_cut_update(repo: Repo, changes: list[Change]) -> bool:
    """Take back the files of an update that a full disk has cut short, unless any could be a person's."""
    status = await repo.status()
    touched = [change for change in changes if change.path in status]
    if not touched or not all([await _is_half_written(repo, c, status[c.path]) for c in touched]):
        return False
    for change in touched:
        (repo.root / change.path).unlink(missing_ok=True)
    tracked = "".join(f"{change.path}\0" for change in touched if not change.is_addition)
    await repo.git("checkout-index", "-z", "--stdin", stdin=tracked)
    return True


async def _is_half_written(repo: Repo, change: Change, status: str) -> bool:
    """Whether a file is missing, or holds nothing but whole blocks of its new content, or all of that."""
    file = repo.root / change.path
    if status == " D":
        return True
    if status not in ("??", " M") or change.new.mode == ABSENT or file.is_symlink() or not file.is_file():
        return False
    new = (await repo.run("cat-file", "--filters", f"--path={change.path}", change.new.oid)).out
    found = file.read_bytes()
    return found == new or (len(found) % 512 == 0 and new.startswith(found))
