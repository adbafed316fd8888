"""Cleaning up after a run whose coordinator has died, and left jobs on workers."""

import asyncio
import os
from importlib.util import find_spec

from treadle.engine.abandon import abandon
from treadle.engine.after.cleanup import Cleanup, Freed
from treadle.engine.step.progress import Progress
from treadle.git import parcels
from treadle.journal import flows
from treadle.journal.recorder import Recorder
from treadle.plan.errors import Problem, Refused
from treadle.process.secrets import Secrets


async def free(cleanup: Cleanup, force: bool, dry_run: bool) -> Freed:
    """As `cleanup.free`. The jobs end first, since each pushes a last ref as it does."""
    preview = await cleanup.free(force, dry_run=True)
    is_unfinished = any(row["progress"] for row in cleanup.rows.values())
    jobs = {remote: _open_jobs(refs) for remote, refs in cleanup.parcels.items() if is_unfinished}
    count = sum(map(len, jobs.values()))
    ended, missed = [f"{count} jobs on the cluster"] if count else [], []
    if dry_run or not preview.done:
        return preview._replace(freed=ended + preview.freed)
    for remote in filter(jobs.get, jobs):
        try:
            await _end(cleanup, remote, jobs[remote])
        except Refused as refused:
            ended = []
            missed.append(f"the work of jobs that may still run: {refused.problems[0].cause}")
    if missed and not force:
        return preview._replace(done=False, unlanded=missed)
    freed = await cleanup.free(force, dry_run=False)
    return freed._replace(freed=ended + freed.freed, unlanded=freed.unlanded + missed)


def _open_jobs(refs: list[str]) -> set[str]:
    """The folders that have an order, and no try beside it."""
    tried = {os.path.dirname(ref) for ref in refs if not ref.endswith("/order")}
    return {*map(os.path.dirname, refs)} - tried


async def _end(cleanup: Cleanup, remote: str, folders: set[str]) -> None:
    if not find_spec("temporalio"):
        raise Refused(Problem("the extra treadle[cluster] is not installed"))
    from treadle.cluster.coordinator import Cluster

    address, namespace = flows.mark(cleanup.db, cleanup.run, parcels.REMOTES)[remote]
    cluster = Cluster(address, remote)
    await cluster.connect(namespace)
    if not all(await asyncio.gather(*map(cluster.end, folders))):
        raise Refused(Problem(f"the Temporal server at {address} has not seen them end"))
    journal = Recorder(cleanup.db, cleanup.run, Secrets(), None)
    for name, row in cleanup.rows.items():
        if progress := Progress.load(row["progress"]):
            await abandon(cluster, journal, name, progress.call)  # which counts what it has spent
