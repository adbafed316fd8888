"""`land --pr`: offering a finished run as a pull request."""

from pathlib import Path

from treadle.api import StrPath
from treadle.api.find import ended_run, run_root
from treadle.api.landing import why_unfit
from treadle.api.settings import sound_project
from treadle.api.waiting import with_pool
from treadle.engine.after.homecoming import Homecoming
from treadle.engine.flow.artifacts import TEXT
from treadle.engine.homes.place import branch_of
from treadle.git import github, remote
from treadle.git.repo import Repo
from treadle.journal import flows, queries
from treadle.journal.database import connect
from treadle.journal.recorder import Recorder
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused
from treadle.process.pool import Pool


def open_pull_request(run: StrPath | None = None, *, body: str, repo: StrPath | None = None) -> str:
    """Push a finished run's commits as its own branch, and return the URL of their pull request."""
    with connect() as db:
        found = ended_run(db, run, repo)
        journal, root = Recorder(db, found.id), run_root(db, found.id, repo)
        if unfit := why_unfit(journal, found):
            raise Refused(unfit)
        if (opened := flows.pull_requests(db, found.id)) and not flows.mark(db, found.id, "").get("pushed"):
            raise Refused(Problem(f"run {found.id} has pull request {opened[-1]} already"))
        url = with_pool(lambda pool: _open(journal, found, root, pool, body))
        with journal.together():
            journal.mark("", pushed=True)
            journal.bind("", "pr-url", flows.Binding(TEXT + url))
            journal.bind("", "pr", flows.Binding(f"gh://pr/{url.rpartition('/')[2]}"))
        return url


async def _open(journal: Recorder, run: RunStatus, root: Path, pool: Pool, body: str) -> str:
    repo, branch = await Repo.open(root, pool), branch_of(run.id)
    await Homecoming(journal, repo, sound_project(root).config.furnishing).refuse_loose_work()
    own = [commit for step in run.steps for commit in step.commits]
    tip = await repo.resolve(f"refs/heads/{branch}") or await _newest(repo, own)
    if not tip or tip == queries.run_row(journal.db, run.id)["start"]:
        raise Refused(Problem(f"run {run.id} has made no commit"))
    head = await repo.head()
    # A --worktree run has set out from the user's branch.
    began_on = head and head.branch if run.branch == branch else run.branch
    base = flows.mark(journal.db, run.id, "").get("base_ref") or began_on
    base = base if base and await remote.tip(repo, base) else await remote.default_branch(repo)
    subject = await repo.git("log", "-1", "--format=%s", tip) if len(own) == 1 else None
    title = run.description or subject or f"feat: {Path(run.plan).stem}"
    return await github.open_pull(repo, tip, branch, base, title, body)


async def _newest(repo: Repo, commits: list[str]) -> str | None:
    known = [commit for commit in commits if await repo.resolve(f"{commit}^0")]
    return (await repo.git("merge-base", "--independent", *known)).split()[0] if known else None
