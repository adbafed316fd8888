"""What a run of stages sets out with: its commit, its first artifacts, and its variables."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from treadle.engine.artifacts import SESSION, Artifacts
from treadle.engine.run import Run
from treadle.git import remote
from treadle.git.repo import Head, Repo
from treadle.journal import flows, home
from treadle.journal.flows import Binding
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.flow import CURRENT, DEFAULT_BRANCH, Flow
from treadle.plan.words import Words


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
    (aside := home.frozen_plan(run.id).with_suffix(".new")).write_text(flow.frozen)
    aside.replace(home.frozen_plan(run.id))
    if base:
        run.journal.mark("", base_ref=base.name, lands_itself=bool(run.plan.landing))
        for key, text in {"base_sha": base.commit, "base_ref": base.name}.items():
            (store.folder / key).write_bytes(os.fsencode(text))
            store.bind(key, Binding(SESSION + key))
    for key, given in flow.inputs.items():
        if key not in store.own:  # a graft may bring more
            if (path := store.path(given.uri)) and given.value:
                shutil.copyfile(given.value, path) if given.is_file else path.write_bytes(
                    os.fsencode(given.value)
                )
            store.bind(key, Binding(given.uri))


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
