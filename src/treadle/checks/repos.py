"""The clauses that look at a repository. Each function returns why its clause fails, or `None`."""

import asyncio
from contextlib import suppress

from treadle.checks.site import Site
from treadle.git.ignore import caches_in
from treadle.git.repo import Repo
from treadle.plan.clauses import ChangedPathsOnly, RepoClean
from treadle.plan.errors import some
from treadle.process.output import Text
from treadle.process.pool import Job


def changed_paths_only(clause: ChangedPathsOnly, site: Site) -> str | None:
    folders = tuple(path for path in clause.paths if path.endswith("/"))
    changed = site.changed.get(site.repo_name(clause), ())
    others = [path for path in changed if path not in clause.paths and not path.startswith(folders)]
    return f"also changed: {some(others, 40)} (paths start at the root)" if others else None


async def repo_clean(clause: RepoClean, site: Site) -> str | None:
    name = site.repo_name(clause)
    if not (site.places[name] / ".git").exists():
        return "it is not a git repository"
    repo = site.repos.get(name) or await Repo.open(site.places[name], site.pool)
    theirs = site.left_alone.get(name, frozenset())
    status = await repo.status()
    if dirty := [p for p, code in status.items() if code != "??" or not (p in theirs or caches_in(p))]:
        return f"not committed: {some(sorted(dirty), 40)}"
    if not clause.pushed:
        return None
    head, upstream = await repo.head(), await repo.resolve("@{upstream}")
    if not head or not upstream:
        return "the branch has no upstream"
    if clause.network:
        upstream = await _remote_tip(repo, head.ref, clause.remote_timeout_ms / 1000) or upstream
    return (
        None
        if upstream == head.commit
        else f"HEAD is {head.commit[:10]}, and its upstream is {upstream[:10]}"
    )


async def _remote_tip(repo: Repo, ref: str, seconds: float) -> str | None:
    """`None` if the remote cannot be reached."""
    remote, theirs = await repo.names(
        "for-each-ref", "--format=%(upstream:remotename)%00%(upstream:remoteref)%00", ref
    )
    output = Text()
    job = Job(["git", "ls-remote", "--", remote, theirs], repo.root, {"GIT_TERMINAL_PROMPT": "0"})
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            if await repo.pool.stream(job, output, lambda _: None) == 0:
                return next(iter(output.result().split()), "gone")
    return None
