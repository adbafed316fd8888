"""The untracked paths that `copy` and `setup` have put in a worktree, and that are no step's work."""

from pathlib import Path

from treadle.git.repo import Repo


def furnished(repo: Repo) -> list[str]:
    record = repo.private / "furnished"
    return record.read_text(errors="surrogateescape").split("\0")[:-1] if record.exists() else []


async def note_furnished(repo: Repo, index: Path) -> list[str]:
    """Add the files that are in the working tree, and neither in `index` nor ignored."""
    args = ("ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
    known = furnished(repo)
    new = [path for path in await repo.names(*args, index=index) if path not in known]
    with (repo.private / "furnished").open("a", errors="surrogateescape") as file:
        file.writelines(f"{path}\0" for path in new)
    return new


def forget_furnished(repo: Repo) -> None:
    (repo.private / "furnished").unlink(missing_ok=True)
