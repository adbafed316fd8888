"""Landing a run by merging its pull request."""

from treadle.engine.after.land_gate import Unlanded
from treadle.git import github, remote
from treadle.git.repo import Repo
from treadle.git.trunk import fast_forward
from treadle.plan.errors import Trouble, some

_FIELDS = "url,state,mergeable,reviewDecision,statusCheckRollup,headRefOid,baseRefName"


async def merge(repo: Repo, number: int, tip: str | None, unfit: str | None = None) -> github.Json:
    """Merge it if it is open, and return what `gh` then says of it.

    `tip` is the run's last commit, and `unfit` why the run itself is not ready.
    """
    pull = await github.view(repo, str(number), _FIELDS)
    if pull["state"] != "OPEN":
        return pull
    url, head, (failed, pending) = pull["url"], pull["headRefOid"], github.unpassed(pull)
    if not await repo.resolve(f"{head}^0"):
        await remote.fetch(repo, f"refs/pull/{number}/head")
    obstacles = {
        str(unfit): unfit,
        "changes are requested": pull["reviewDecision"] == "CHANGES_REQUESTED",
        f"its checks have failed: {some(map(github.check_name, failed))}": failed,
        f"its checks have not finished: {some(map(github.check_name, pending))}": pending,
        "it conflicts with its base": pull["mergeable"] == "CONFLICTING",
        "the run has commits that were never pushed to it": tip and not await repo.is_ancestor(tip, head),
    }
    if found := [text for text, holds in obstacles.items() if holds]:
        raise Unlanded(f"{url} cannot be merged: {'; '.join(found)}. Nothing has changed.")
    # With `--repo`, gh leaves the local branches and the checkout alone.
    where = url.partition("://")[2].partition("/pull/")[0]
    try:
        flags = ("--squash", "--delete-branch", "--match-head-commit", head, "--repo", where)
        said = await github.gh(repo, "pr", "merge", url, *flags)
    except Trouble as trouble:  # it may have merged, and then failed to delete the branch
        said = str(trouble)
    if (pull := await github.view(repo, url, _FIELDS))["state"] != "MERGED":
        raise Unlanded(f"{url} is not merged: {said or 'it may be in a merge queue'}")
    return pull


async def catch_up(repo: Repo, branch: str) -> str | None:
    """Fast-forward a local branch to origin's, or say why not."""
    try:
        tip, head = await remote.fetch(repo, f"refs/heads/{branch}"), await repo.head()
    except Trouble as trouble:
        return str(trouble)
    if head and head.branch == branch:
        if await repo.is_ancestor(head.commit, tip):
            return await fast_forward(repo, head, tip, "treadle: land")
        return "it has commits of its own"
    moved = await repo.run("fetch", "--quiet", ".", f"{tip}:refs/heads/{branch}")
    return "it has commits of its own, or is checked out elsewhere" if moved.status else None
