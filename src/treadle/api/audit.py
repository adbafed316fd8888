"""Auditing a branch's commits."""

from treadle.api import StrPath
from treadle.api.find import checkout
from treadle.api.plans import load
from treadle.api.settings import sound_project
from treadle.api.waiting import with_pool
from treadle.engine.after import audit as auditing
from treadle.git.repo import Repo
from treadle.journal.database import connect
from treadle.process.pool import Pool


def audit(
    span: str | None = None,
    *,
    recheck: bool = False,
    plan: StrPath | None = None,
    allow_red: bool = False,
    repo: StrPath | None = None,
) -> list[auditing.Audited]:
    """Each commit in a range, oldest first. With `recheck`, its step's checks run again on it."""
    root = checkout(repo)
    loaded = load(plan, repo=root) if plan else None
    furnishing = sound_project(root).config.furnishing if recheck else None

    async def work(pool: Pool) -> list[auditing.Audited]:
        return await auditing.audit(db, await Repo.open(root, pool), span, loaded, furnishing, allow_red)

    with connect() as db:
        return with_pool(work)
