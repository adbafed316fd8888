"""Telling an agent's commits from a person's, by the reflog."""

from itertools import takewhile
from typing import NamedTuple

from treadle.git.marks import agent_mark
from treadle.git.repo import Repo


class Moves(NamedTuple):
    #: The branch as people left it. What lies above it is the agent's.
    theirs: str
    #: Why the agent's commits cannot be taken off the branch.
    tangle: str | None = None


async def untangle(repo: Repo, ref: str, old: str, tip: str, run: str) -> Moves:
    """Who moved `ref` from `old` to `tip`."""
    mark = agent_mark(run)
    moves = list(takewhile(lambda move: move[0] != old, await _reflog(repo, ref)))
    # `checkout -B`, `branch -f` and `update-ref` write no mark, but HEAD's log shows who was at that commit.
    mute = {action for _, action in moves if not action or action.lower().startswith("branch: ")}
    visited = {c for c, action in await _reflog(repo, "HEAD") if action.startswith(mark)} if mute else set()
    entries = [(c, c in visited if action in mute else action.startswith(mark)) for c, action in moves]
    if not entries:
        return Moves(tip, "the branch moved, and there is no reflog to tell who moved it")
    first = next((at for at, (_, by_agent) in enumerate(entries) if not by_agent), len(entries))
    theirs = entries[first][0] if first < len(entries) else old
    for commit, by_agent in entries[first:]:
        if by_agent and not await repo.is_ancestor(commit, old) and await repo.is_ancestor(commit, theirs):
            return Moves(tip, f"somebody committed on top of the agent's unchecked commit {commit[:10]}")
    span = ("rev-list", "--count", tip, f"^{theirs}")
    if theirs != tip and await repo.git(*span) != await repo.git(*span, "--not", "--remotes"):
        return Moves(tip, f"the agent moved the branch to {tip[:10]}, over commits that a remote has too")
    return Moves(theirs)


async def _reflog(repo: Repo, ref: str) -> list[tuple[str, str]]:
    """Each commit that `ref` was moved to, and by what action, newest first."""
    lines = await repo.names("log", "--walk-reflogs", "-z", "--format=%H %gs", "-n", "1000", ref, "--")
    return [line.partition(" ")[::2] for line in lines]
