"""Finding a checkout without starting git, for the commands that must answer at once."""

import os
from pathlib import Path


def find_root(start: Path) -> Path | None:
    start = start.resolve()
    # Not just any `.git`: a sandbox that is killed leaves an empty one in its working directory.
    roots = (
        folder
        for folder in (start, *start.parents)
        if (folder / ".git").is_file() or (folder / ".git/HEAD").exists()
    )
    return next(roots, None)


def git_dir(root: Path) -> Path:
    """The checkout's own git folder: in a linked worktree, `.git` is a file that names it."""
    link = root / ".git"
    if link.is_dir():
        return link
    return (root / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve()


def common_dir(root: Path) -> Path:
    """The git folder that all of a repository's worktrees share."""
    own = git_dir(root)
    pointer = own / "commondir"
    return (own / pointer.read_text().strip()).resolve() if pointer.exists() else own


def private_dir(root: Path) -> Path:
    """treadle's locks and indexes for a checkout. They are hard links, so they live beside git's."""
    return git_dir(root) / "treadle"


def checkout_id(root: Path) -> str | None:
    path = private_dir(root) / "id"
    return (path.read_text() or None) if path.exists() else None


def claim_id(root: Path) -> str:
    """The checkout's id, which it gets now if it has none."""
    if not checkout_id(root):
        private_dir(root).mkdir(mode=0o700, exist_ok=True)
        (private_dir(root) / "id").write_text(os.urandom(8).hex())
    return str(checkout_id(root))
