"""What a run of stages sets out with: its commit, its first rows and artifacts, and its variables."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from treadle.engine.flow.artifacts import SESSION, Artifacts
from treadle.engine.run import Run
from treadle.engine.start.continuation import Continuation
from treadle.git import remote
from treadle.git.repo import Head, Repo
from treadle.journal import flows, home
from treadle.journal.flows import Binding
from treadle.journal.recorder import Recorder
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.flow import CURRENT, DEFAULT_BRANCH, Flow
from treadle.plan.model import Plan
from treadle.plan.shape import groups
from treadle.plan.words import Words
from treadle.process.files import replace_file


class Base(NamedTuple):
    commit: str
    #: A branch's name, where it has one.
    name: str


async def find_base(flow: Flow, repo: Repo, head: Head) -> Base:
    name = flow.base
    try:
        name = await remote.default_branch(repo) if name == DEFAULT_BRANCH else name
        if flow.pull_request:
            name = (head.branch or head.commit) if name == CURRENT else name
            return Base(await remote.fetch(repo, f"refs/pull/{flow.pull_request}/head"), name)
        if name == CURRENT:
            return Base(head.commit, head.branch or head.commit)
        name = name.removeprefix("origin/") if flow.fetches else name
        if flow.fetches and await remote.tip(repo, name):
            return Base(await remote.fetch(repo, f"refs/heads/{name}"), name)
    except Trouble as trouble:
        raise Refused(Problem(f"the run's base cannot be fetched from origin: {trouble}")) from None
    for kind in ("refs/heads/", "refs/remotes/origin/", "refs/remotes/", "refs/tags/", ""):
        if commit := await repo.resolve(f"{kind}{name}^0"):
            return Base(commit, name)
    raise Refused(Problem(f"the base {name!r} is no branch, tag or commit here", "name one with --base-ref"))


def set_out(run: Run, flow: Flow, base: Base | None) -> None:
    """At each start. `base` is given at the first."""
    store = run.artifacts
    (store.folder / "inputs").mkdir(parents=True, exist_ok=True)
    replace_file(home.frozen_plan(run.id), flow.frozen.encode())
    if base:
        run.journal.mark(
            "", base_ref=base.name, lands_itself=bool(run.plan.landing), lands_whole=run.plan.lands_whole
        )
        for key, text in {"base_sha": base.commit, "base_ref": base.name}.items():
            (store.folder / key).write_bytes(os.fsencode(text))
            store.bind(key, Binding(SESSION + key))
    for key, given in flow.inputs.items():
        if key not in store.own:  # a graft may bring more
            path = store.path(given.uri)
            if path and given.value and given.is_file:
                shutil.copyfile(given.value, path)
            elif path and given.value:
                path.write_bytes(os.fsencode(given.value))
            store.bind(key, Binding(given.uri))


def record_stages(journal: Recorder, plan: Plan, past: Continuation) -> None:
    """Those of the first pass. The others are added as they are reached."""
    assert plan.flow
    journal.run(pipeline=plan.flow.name, bail_class=None, bail_detail=None, external_outcome=None)
    root = plan.flow.root.slot
    journal.mark(root, groups=list(groups(plan.flow.root)))
    _reopen(journal, root, past.redo)
    for name, row in past.rows.items():
        if name in past.redo:
            journal.step(name, state="pending", reason=None, proof=None, approval=None, progress=None)
        elif row["state"] not in ("passed", "skipped") and not name.startswith(root):
            journal.step(name, state="skipped", reason="a graft has taken over", progress=None)
    for position, step in enumerate(plan.steps, len(past.rows)):
        if step.id not in past.rows:
            known = {"title": step.title, "fingerprint": step.fingerprint, "position": position}
            state = {"state": "skipped", "reason": step.skip} if step.skip else {}
            journal.add_step(step.id, **known, **state, agent=step.agent.name)
        if step.id not in past.rows or past.rows[step.id]["state"] != "passed":
            journal.step(step.id, agent=step.agent.name, model=step.agent.model)


def _reopen(journal: Recorder, root: str, redone: set[str]) -> None:
    """Have the walk come to these stages again, though the loops and groups around them have moved on."""
    for address in redone:
        journal.mark(root, done=False)
        journal.mark(address, skipped=False, left=False)
        while "/" in address:
            address, _, slot = address.rpartition("/")
            again = [*flows.mark(journal.db, journal.id, address).get("again", ()), slot]
            journal.mark(address, again=again, skipped=False, left=False, merged=False)


def words(store: Artifacts, repo: Repo, worktree: Path) -> dict[str, str]:
    base = flows.mark(store.journal.db, store.journal.id, "")["base_ref"]
    return {
        "artifact_dir": str(store.folder),
        "cwd": str(worktree),
        "repo": remote.slug(repo),
        "base_ref": base,
    }


def variables(flow: Flow, run: str, root: Path, worktree: Path, artifacts: Path) -> dict[str, str]:
    known = {"run_id": run, "project_root": str(root), "cwd": str(worktree), "artifact_dir": str(artifacts)}
    return {name: Words(known).fill(text) for name, text in flow.env.items()}
