"""`run --queue`: a run that has its id now, and starts when a scheduler gets to it."""

import json
import os
import time
from functools import partial
from typing import Unpack

from treadle.api import StrPath
from treadle.api.look import status
from treadle.api.options import Options, PlanSource, as_paths
from treadle.api.project import project_root
from treadle.api.starts import prepare, recall
from treadle.engine.start.session import check_id, new_id
from treadle.git.locate import checkout_id, claim_id
from treadle.journal import queries, queue, statuses
from treadle.journal.desk import Desk
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan
from treadle.team import items


def enqueue(
    plan: PlanSource | None = None, *, run: StrPath | None = None, **options: Unpack[Options]
) -> RunStatus:
    """Queue `run`, or with no plan `resume`. The plan is checked now, and read again at its start."""
    if (plan is not None and not as_paths(plan)) or not isinstance(options.get("agent", ""), str):
        raise Refused(Problem("only a plan in files, with an agent that has a name, can be queued"))
    found = status(run, repo=options.get("repo")).id if plan is None else None
    source, options, begun = recall(found, options) if plan is None else (plan, options, None)
    load, start = prepare(source, options, begun)
    loaded, problems = load()
    if problems or loaded.unready:
        raise Refused(*problems, *loaded.unready)
    options = {**options, "repo": str(loaded.root), "embedded": False}
    paths = None if begun else as_paths(source)
    if chosen := options.get("id"):
        check_id(chosen)
    with items.changing(create=True) as desk:
        if not found and not start.fresh and (loaded.continues or start.must_continue):
            latest = partial(
                queries.latest, desk.db, checkout_id(loaded.root), str(loaded.root), loaded.paths
            )
            found = latest(begun=True) or latest()
        found = found or options.get("id")
        row = queries.run_row(desk.db, found) if found else None
        if found and row and (now := statuses.summary(desk.db, found)).state in ("queued", "running"):
            raise Refused(Problem(f"run {found} is {now.state} already", f"see: treadle status {found}"))
        if not row or not row["start"]:
            found = options["id"] = found or new_id()
            _reserve(desk, found, loaded, options)
        for old in queue.items(desk.db, run=found):
            desk.drop_item(items.ended(old))
        in_worktree = loaded.worktree or (row and row["workdir"] != row["repo"])
        desk.add_item(
            kind="run",
            title=" ".join(loaded.paths),
            line=f"worktree {loaded.address}" if in_worktree else f"checkout {loaded.root}",
            project=str(project_root(loaded.root)),
            run=found,
            request=json.dumps({"cwd": os.getcwd(), "plan": paths, "options": options}, default=os.fspath),
            agents=sorted({step.agent.name for step in loaded.steps if not step.skip}),
            places=[] if in_worktree else [str(root) for root in loaded.repos.values()],
        )
    return status(found)


def _reserve(desk: Desk, run: str, plan: Plan, options: Options) -> None:
    """A row with no `start` commit, which the run's own replaces. While it has an item, it is `queued`."""
    journal, root = desk.of_run(run), str(plan.root)
    journal.add_run(
        checkout=claim_id(plan.root),
        paths=plan.paths,
        address=plan.address,
        repos={name: str(path) for name, path in plan.repos.items()},
        repo=root,
        workdir=root,
        start="",
        description=options.get("description"),
        options=json.dumps(options, default=os.fspath),  # all of them, since its first start is yet to come
        state="stopped",
        reason="it left the queue before it started",
        next=f"treadle resume {run}",
        ended_at=time.time(),
    )
    journal.event("run.queued", f"run {run} is queued")
