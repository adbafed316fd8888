"""Finding the repository and the run that a person means."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from treadle.api import StrPath
from treadle.git.locate import checkout_id, find_root
from treadle.journal import home, queries, statuses, workspaces
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused, some, suggest
from treadle.plan.naming import MANIFEST, plan_key, unbundled


def repository(repo: StrPath | None, near: Sequence[Path] = ()) -> Path | None:
    """The one named, else the one that we are in, else the one that holds the plan."""
    if repo is not None:
        if not Path(repo).expanduser().is_dir():
            raise Refused(Problem("no such folder", file=f"--repo {os.fspath(repo)}"))
        return find_root(Path(repo).expanduser())
    return next(filter(None, map(find_root, (Path.cwd(), *near[:1]))), None)


def checkout(repo: StrPath | None) -> Path:
    """The same, for what cannot be done without one."""
    if not (root := repository(repo)):
        raise Refused(Problem("this is not a git repository", "go to one, or name one with --repo"))
    return root


def project_folder(repo: StrPath | None, near: Sequence[Path] = ()) -> Path:
    """The same or, outside git, as in an unpacked archive, the folder itself."""
    return repository(repo, near) or Path(repo or ".").expanduser().resolve()


def find_run(db: Connection, word: StrPath | None, repo: StrPath | None = None) -> str:
    """`word` is an id or its unique prefix, a plan's path or a workspace. Left out, the latest run here."""
    name = None if word is None else os.fspath(word)
    ids = queries.ids_with_prefix(db, name) if name else []
    if name in ids:
        return str(name)
    place = name or ("." if repo is None and Path(MANIFEST).exists() else None)
    own = _latest(db, place, repo)
    if name:
        space = named_workspace(db, name)
    else:
        space = None if own else workspaces.around(db, Path(repo or ".").resolve())
    if found := [run for run in (own, space and workspaces.latest_run(db, space)) if run]:
        return max(found, key=lambda run: queries.run_row(db, run)["turn"])
    if space:
        cause = f"the workspace {space.id} has no run yet"
        raise Refused(Problem(cause, f"start one: treadle start {space.id}"))
    if place and Path(place).expanduser().exists():
        raise Refused(Problem(f"{place} has no run yet", f"start one: treadle run {place}"))
    if len(ids) == 1:
        return ids[0]
    if ids:
        raise Refused(Problem(f"{name!r} is the start of several runs' ids: {some(ids)}"))
    if name is None:
        hint = "start one: treadle run PLAN; see all: treadle list"
        raise Refused(Problem("there is no run in this repository", hint))
    raise Refused(Problem(f"no run has the id or the plan {name!r}", "see all runs: treadle list"))


def _latest(db: Connection, name: str | None, repo: StrPath | None) -> str | None:
    """The latest run of the plan at a path, or with no path the latest here."""
    paths = [Path(name).expanduser().resolve()] if name else []
    for root in filter(None, (repository(repo), repository(repo, paths), *map(find_root, paths))):
        if not name and root.parent.parent == home.worktrees("") and queries.run_row(db, root.parent.name):
            return root.parent.name  # we are in one of that run's worktrees
        if found := queries.latest(db, checkout_id(root), str(root), plan_key(paths, root) if name else None):
            return found
    for place in paths or filter(None, (Path(repo or ".").resolve(), repository(repo))):
        if found := queries.latest_at(db, str(place.parent if place.name == MANIFEST else place)):
            return found
    return None


def named_workspace(db: Connection, word: str) -> workspaces.Prepared | None:
    """By its id or its manifest. A manifest that was never prepared is not to be taken for a pipeline."""
    space = workspaces.named(db, name := os.path.expanduser(word))
    is_yaml = not space and name.lower().endswith((".yaml", ".yml")) and os.path.isfile(name)
    if is_yaml and re.search(rb"(?m)^\W*schema\W+prompt_runner\.workspace/", Path(name).read_bytes()):
        raise Refused(Problem("it has not been prepared", f"next: treadle workspace prepare {name}", name))
    return space


def find_workspace(db: Connection, word: StrPath | None) -> workspaces.Prepared:
    """`word` is its id or its manifest. Left out, it is the one that the current folder belongs to."""
    name = os.fspath(word or "")
    if space := named_workspace(db, name) if name else workspaces.around(db, Path.cwd()):
        return space
    cause = f"no workspace has the id {name!r}" if name else "this folder belongs to no workspace"
    known = [space.id for space in workspaces.every(db)]
    hint = suggest(name, known) if known else "make one: treadle workspace prepare FILE"
    raise Refused(Problem(cause, hint))


def find_run_and_step(
    db: Connection, word: StrPath | None, step: str | None, repo: StrPath | None
) -> tuple[str, str | None]:
    """A step of the latest run may be named without the run."""
    if word is not None and step is None and not queries.run_row(db, os.fspath(word)):
        with suppress(Refused):
            if queries.step_row(db, latest := find_run(db, None, repo), os.fspath(word)):
                return latest, os.fspath(word)
    run = find_run(db, word, repo)
    if step is not None and step not in (known := queries.step_rows(db, run)):
        raise Refused(Problem(f"run {run} has no step {step!r}", suggest(step, known)))
    return run, step


def run_root(db: Connection, run: str, repo: StrPath | None = None) -> Path:
    """Where a run's checkout is now."""
    row = queries.run_row(db, run)
    for root in (Path(row["repo"]), repository(repo)):
        if root and (root / ".git").exists() and checkout_id(root) == row["checkout"]:
            return root
    cause = f"the checkout of run {run} is no longer at {row['repo']}"
    raise Refused(Problem(cause, "if it has moved, use --repo"))


def ended_run(db: Connection, word: StrPath | None, repo: StrPath | None) -> RunStatus:
    if (run := statuses.run(db, find_run(db, word, repo))).live or run.state == "queued":
        cause = f"run {run.id} is {'running' if run.live else 'queued'}"
        raise Refused(Problem(cause, f"wait for it, or: treadle stop {run.id}"))
    return run


def run_paths(db: Connection, run: str, root: Path) -> list[Path]:
    paths = json.loads(queries.run_row(db, run)["paths"])
    return [Path(path) if unbundled(path) else root / path for path in paths]
