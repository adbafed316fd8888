"""Listing commits, with what their trailers say."""

from typing import NamedTuple

from treadle.git.marks import Mark, marks
from treadle.git.repo import Repo


class Commit(NamedTuple):
    id: str
    parents: list[str]
    message: str
    #: The variables that give a copy of it the same author.
    author: dict[str, str]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def marks(self) -> list[Mark]:
        return marks(self.message)


async def commits(repo: Repo, *revisions: str, options: tuple[str, ...] = ()) -> list[Commit]:
    """Oldest first."""
    shape = ("-z", "--reverse", "--topo-order", "--date=raw", "--format=%H%n%P%n%an%n%ae%n%ad%n%B")
    found = []
    for text in await repo.names("log", *shape, *options, "--end-of-options", *revisions, "--"):
        name, parents, *who, message = text.split("\n", 5)
        author = dict(zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), who, strict=True))
        found.append(Commit(name, parents.split(), message, author))
    return found


async def is_stranded(repo: Repo, commit: str) -> bool:
    """Whether no branch, and no ref of ours, holds a commit."""
    return bool(await repo.git("rev-list", "-n1", commit, "--not", "--branches", "--glob=refs/treadle/*"))


async def has_own_changes(repo: Repo, merge: Commit) -> bool:
    """Whether a merge commit holds more than git would have made of its parents."""
    base = (await repo.run("merge-base", *merge.parents)).out.decode().strip()
    if len(merge.parents) > 2 or not base:
        return True
    tree, conflicts = await repo.merge(base, *merge.parents)
    return bool(conflicts or await repo.changes(tree, merge.id))
