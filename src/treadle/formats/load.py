"""From paths and options to a Plan. Each format's loader is imported only for its own files."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from treadle.formats.cluster import against_cluster
from treadle.formats.files import Files
from treadle.formats.folders import folder_steps, work_orders
from treadle.formats.models import choose_models
from treadle.formats.names import EXTENSIONS, plan_files
from treadle.formats.project import Project
from treadle.formats.selection import select
from treadle.formats.settings import Flags, read_config, read_flags
from treadle.formats.slice import Slicer
from treadle.formats.tasks import task_steps
from treadle.plan.detail import Detail
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.model import Budget, Plan, Step
from treadle.plan.naming import IN_CODE, MANIFEST, is_packet, is_pipeline, plan_key, unbundled
from treadle.plan.task import Task

#: Our configuration, and that of the tools whose files we run.
_PROTECTED = (".treadle/**", ".promptgrinder/**", ".ai/config.yaml", ".ai/workers.yaml", ".gremlins/**")
_PARALLEL_WORKTREES = 8
_FOR_PIPELINES = ("inputs", "client", "bypass", "permissions_file", "base_ref", "graft")


def load_plan(
    source: Sequence[Path] | Sequence[Task],
    root: Path,
    options: Mapping[str, object],
    kept: str | None = None,
) -> tuple[Plan, list[Problem]]:
    """The plan, as far as it could be read, and every problem with it. A packet has its own `root`.

    `kept` is what a run has frozen of its plan.
    """
    files = Files()
    flags = read_flags(files, options)
    tasks = [task for task in source if isinstance(task, Task)]
    paths = [path for path in source if isinstance(path, Path)]
    pipeline = len(paths) == 1 and (bool(kept) or _names_pipeline(paths[0], root))
    paths = paths if pipeline else [found for path in paths for found in _expand(path, files)]
    if not paths and not tasks:
        raise Refused(*files.problems or [Problem("no plan was named")])
    for key in (key for key in _FOR_PIPELINES if getattr(flags, key) and not pipeline):
        files.problems.append(Problem(f"--{key.replace('_', '-')} is only for a pipeline"))
    if pipeline:
        from treadle.formats.pipelines.pipeline import read_pipeline

        project, steps, habits = read_pipeline(files, str(paths[0]), root, flags, kept)
    elif len(paths) == 1 and is_packet(paths[0]):
        from treadle.formats.packets.packet import read_packet

        project, steps, habits = read_packet(files, paths[0], flags, lambda at: read_config(files, at, None))
    else:
        project, steps, habits = _read_slices(files, paths, tasks, root, flags)
    config, root, steps = project.config, project.root, choose_models(project, steps)
    shown = {**habits.pop("detail", {}), **{key: value for key, value in asdict(flags).items() if value}}
    plan = Plan(
        repos={project.name: root},
        keep_going=flags.keep_going,
        paths=plan_key(paths, root) or (f"{IN_CODE}{tasks[0].id}",),
        folder=root if tasks else paths[0] if paths[0].is_dir() else paths[0].parent,
        steps=tuple(steps) if pipeline else select(steps, flags, files),
        sources=files.sources,
        protected=_PROTECTED,
        warnings=tuple(dict.fromkeys(files.warnings)),
        require_clean=flags.require_clean_git,
        rollback=flags.rollback_on_failure,
        allow_red=flags.allow_red,
        may_be_complete=not flags.only,
        detail=Detail()._replace(**{key: shown[key] for key in Detail._fields if shown.get(key)}),
        budget=Budget(*(getattr(flags, key) or getattr(config, key) for key in Budget.__struct_fields__)),
        jobs=flags.jobs or config.jobs or (_PARALLEL_WORKTREES if flags.parallel_worktrees else 1),
        check_jobs=config.check_jobs,
        worktree=flags.worktree or flags.parallel_worktrees,
        fast_forward=flags.parallel_worktrees,
        furnishing=config.furnishing,
        notify=config.notify,
        cluster=flags.cluster,
        remote=flags.remote,
    )
    plan = replace(plan, **habits)
    if plan.worktree and len(plan.repos) > 1:
        files.problems.append(Problem("--worktree does not go with several repositories"))
    if plan.cluster or plan.remote:
        files.problems += against_cluster(plan, _against_lanes(plan, flags))
    elif not plan.flow and (why := _against_lanes(plan, flags)):
        if flags.parallel_worktrees or (flags.jobs or 1) > 1:
            hint = "use -j 1" + (", or with run-folder: --commit-each" if flags.no_commit else "")
            files.problems.append(
                Problem(f"lanes land commits on one branch, so they do not go with {why}", hint)
            )
        plan = replace(plan, jobs=1)
    return plan, files.problems


def _read_slices(
    files: Files, paths: list[Path], tasks: list[Task], root: Path, flags: Flags
) -> tuple[Project, list[Step], dict[str, Any]]:
    is_folder = len(paths) == 1 and paths[0].is_dir() and not flags.shared_context
    slicer = Slicer(Project(files, root, "repo", read_config(files, root, is_folder), flags))
    if tasks or is_folder:
        return slicer.project, task_steps(slicer, tasks) if tasks else folder_steps(slicer, paths[0]), {}
    from treadle.formats.lists.steps import list_steps

    if len(paths) == 1 and paths[0].is_file() and (steps := list_steps(slicer, paths[0])) is not None:
        return slicer.project, steps, {}
    if lists := [path for path in paths if path.suffix.lower() == ".json"]:
        raise Refused(Problem("a task list is run by itself", "name no other file", str(lists[0])))
    if not (orders := list(dict.fromkeys(file for path in paths for file in work_orders_below(path)))):
        raise Refused(Problem("there is no .md or .pg file in it", file=str(paths[0])))
    habits = {"continues": False, "keep_going": flags.keep_going or not flags.shared_context}
    return slicer.project, work_orders(slicer, orders), habits


def _against_lanes(plan: Plan, flags: Flags) -> str | None:
    steps = [step for step in plan.steps if not step.skip]
    reasons = {
        "--no-commit": flags.no_commit,
        "--shared-context": flags.shared_context,
        "'repos_clean'": any(step.commit is None for step in steps),
        "'agent_control'": any(step.control for step in steps),
        "several repositories": len(plan.repos) > 1,
    }
    return next((why for why, holds in reasons.items() if holds), None)


def _names_pipeline(path: Path, root: Path) -> bool:
    if not is_pipeline(path):
        return False
    from treadle.formats.pipelines.shelf import pipelines

    return bool(path.suffix or unbundled(str(path))) or str(path) in pipelines(root)


def _expand(path: Path, files: Files) -> list[Path]:
    """A path that does not exist may be a pattern that the shell has left alone."""
    path = Path(os.path.expanduser(path))
    found = [path] if path.exists() else [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]
    if not found:
        siblings = os.listdir(path.parent) if path.parent.is_dir() else []
        hint = suggest(path.name, sorted(name for name in siblings if name[0] != "."))
        files.reader(path).problem(0, "no such file or folder", hint)
    for one in found:
        if one.suffix.lower() in (".yaml", ".yml"):
            raise Refused(Problem("a pipeline is run by itself", "name it, and no other file", str(one)))
        if not one.is_dir() and not one.name.lower().endswith((*EXTENSIONS, ".json")):
            raise Refused(Problem("a step is a .md or .pg file", file=str(one)))
    return [(one.parent if one.name == MANIFEST else one).resolve() for one in found]


def work_orders_below(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folders = sorted(child for child in path.iterdir() if child.is_dir() and not child.is_symlink())
    return [
        *plan_files(path),
        *(file for folder in folders if folder.name[0] != "." for file in work_orders_below(folder)),
    ]
