"""From paths and options to a Plan. Each format's loader is imported only for its own files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from treadle.formats.files import Files
from treadle.formats.lanes import fit_lanes
from treadle.formats.models import choose_models
from treadle.formats.names import EXTENSIONS, plan_files
from treadle.formats.project import Project
from treadle.formats.selection import select
from treadle.formats.settings import flag_of, read_config, read_flags
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.model import Plan
from treadle.plan.naming import IN_CODE, MANIFEST, is_packet, is_pipeline, unbundled
from treadle.plan.task import Task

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
        files.problems.append(Problem(f"{flag_of(key)} is only for a pipeline"))
    if pipeline:
        from treadle.formats.pipelines.pipeline import read_pipeline

        project, plan = read_pipeline(files, str(paths[0]), root, flags, kept)
    elif len(paths) == 1 and is_packet(paths[0]):
        from treadle.formats.packets.packet import read_packet

        project, plan = read_packet(files, paths[0], flags)
    else:
        is_folder = len(paths) == 1 and paths[0].is_dir() and not flags.shared_context
        project = Project(files, root, "repo", read_config(files, root, is_folder), flags)
        plan = _read_slices(project, paths, tasks, is_folder)
    steps = choose_models(project, plan.steps)
    steps = steps if pipeline else select(steps, flags, files)
    if plan.worktree and len(plan.repos) > 1:
        files.problems.append(Problem("--worktree does not go with several repositories"))
    plan = replace(
        plan, steps=tuple(steps), sources=files.sources, warnings=tuple(dict.fromkeys(files.warnings))
    )
    plan, problems = fit_lanes(plan, flags)
    return plan, files.problems + problems


def _read_slices(project: Project, paths: list[Path], tasks: list[Task], is_folder: bool) -> Plan:
    from treadle.formats.folders import folder_steps, task_steps, work_orders
    from treadle.formats.slice import Slicer

    slicer = Slicer(project)
    if tasks:
        return replace(project.plan([], task_steps(slicer, tasks)), paths=(f"{IN_CODE}{tasks[0].id}",))
    if is_folder:
        return project.plan(paths, folder_steps(slicer, paths[0]))
    if len(paths) == 1 and paths[0].is_file():
        from treadle.formats.lists.steps import list_steps

        if (steps := list_steps(slicer, paths[0])) is not None:
            return project.plan(paths, steps)
    if lists := [path for path in paths if path.suffix.lower() == ".json"]:
        raise Refused(Problem("a task list is run by itself", "name no other file", str(lists[0])))
    if not (orders := list(dict.fromkeys(file for path in paths for file in work_orders_below(path)))):
        raise Refused(Problem("there is no .md or .pg file in it", file=str(paths[0])))
    plan = project.plan(paths, work_orders(slicer, orders))
    return replace(plan, continues=False, keep_going=plan.keep_going or not project.flags.shared_context)


def _names_pipeline(path: Path, root: Path) -> bool:
    if not is_pipeline(path):
        return False
    from treadle.formats.pipelines.shelf import pipelines

    return bool(path.suffix or unbundled(str(path))) or str(path) in pipelines(root)


def _expand(path: Path, files: Files) -> list[Path]:
    """A path that does not exist may be a pattern that the shell has left alone."""
    path = Path(os.path.expanduser(path))
    found = [path]
    if not path.exists():
        import glob

        found = [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]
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
