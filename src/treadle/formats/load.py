"""From paths and options to a Plan."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from treadle.formats.files import Files
from treadle.formats.folders import folder_steps, work_orders
from treadle.formats.names import EXTENSIONS, plan_files
from treadle.formats.settings import Flags, read_config, read_flags
from treadle.formats.slice import Slicer
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.model import Budget, Plan, Step, find_step
from treadle.plan.naming import plan_key

#: Our configuration, and that of the tools whose files we run.
_PROTECTED = (".treadle/**", ".promptgrinder/**", ".ai/config.yaml", ".ai/workers.yaml", ".gremlins/**")
_PARALLEL_WORKTREES = 8


def load_plan(paths: Sequence[Path], root: Path, options: Mapping[str, object]) -> tuple[Plan, list[Problem]]:
    """The plan, as far as it could be read, and every problem with it."""
    files = Files()
    flags = read_flags(files, options)
    paths = [found for path in paths for found in _expand(path, files)]
    if not paths:
        raise Refused(*files.problems or [Problem("no plan was named")])
    is_folder = len(paths) == 1 and paths[0].is_dir() and not flags.shared_context
    config = read_config(files, root, is_folder)
    slicer = Slicer(files, root, config, flags)
    if (models := root / ".promptgrinder/models.yaml").exists():
        hint = "name each step's model under 'engine', and move this file away"
        files.reader(models).problem(0, "models.yaml is not supported by this version of treadle", hint)
    if is_folder:
        steps = folder_steps(slicer, paths[0])
    elif orders := list(dict.fromkeys(file for path in paths for file in _below(path))):
        steps = work_orders(slicer, orders)
    else:
        raise Refused(Problem("there is no .md or .pg file in it", file=str(paths[0])))
    plan = Plan(
        paths=plan_key(paths, root),
        folder=paths[0] if paths[0].is_dir() else paths[0].parent,
        repos={root.name: root},
        steps=_select(steps, flags, files),
        sources=files.sources,
        protected=_PROTECTED,
        warnings=tuple(dict.fromkeys(files.warnings)),
        continues=is_folder,
        keep_going=flags.keep_going or (not is_folder and not flags.shared_context),
        require_clean=flags.require_clean_git,
        rollback=flags.rollback_on_failure,
        allow_red=flags.allow_red,
        budget=Budget(*(getattr(flags, key) or getattr(config, key) for key in Budget.__struct_fields__)),
        jobs=flags.jobs or config.jobs or (_PARALLEL_WORKTREES if flags.parallel_worktrees else 1),
        check_jobs=config.check_jobs,
        worktree=flags.worktree or flags.parallel_worktrees,
        fast_forward=flags.parallel_worktrees,
        furnishing=config.furnishing,
    )
    if owner := next((step for step in plan.steps if step.commit is None and not step.skip), None):
        if flags.parallel_worktrees or (flags.jobs or 1) > 1:
            why = "--no-commit" if flags.no_commit else f"the 'repos_clean' of {owner.id}"
            hint = "use -j 1, or let treadle commit (with run-folder: --commit-each)"
            files.problems.append(Problem(f"lanes land commits, so they do not go with {why}", hint))
        plan = replace(plan, jobs=1)
    if flags.shared_context:
        plan = replace(plan, jobs=1)
    return plan, files.problems


def _expand(path: Path, files: Files) -> list[Path]:
    """A path that does not exist may be a pattern that the shell has left alone."""
    path = Path(os.path.expanduser(path))
    found = [path] if path.exists() else [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]
    if not found:
        siblings = os.listdir(path.parent) if path.parent.is_dir() else []
        hint = suggest(path.name, sorted(name for name in siblings if name[0] != "."))
        files.reader(path).problem(0, "no such file or folder", hint)
    for one in found:
        if one.suffix.lower() in (".yaml", ".yml", ".json") or (one / "prompt_runner_packet.md").exists():
            cause = "pipelines, packets and task lists are not supported by this version of treadle"
            raise Refused(Problem(cause, "a plan is a Markdown file, or a folder of numbered ones", str(one)))
        if not one.is_dir() and not one.name.lower().endswith(EXTENSIONS):
            raise Refused(Problem("a step is a .md or .pg file", file=str(one)))
    return [one.resolve() for one in found]


def _below(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folders = sorted(child for child in path.iterdir() if child.is_dir() and not child.is_symlink())
    return [
        *plan_files(path),
        *(file for folder in folders if folder.name[0] != "." for file in _below(folder)),
    ]


def _select(steps: list[Step], flags: Flags, files: Files) -> tuple[Step, ...]:
    def position(word: str | None, flag: str, default: int) -> int:
        try:
            return default if word is None or files.problems else steps.index(find_step(steps, word))
        except Refused as refused:
            files.problems += (problem._replace(file=flag) for problem in refused.problems)
            return default

    first, last = position(flags.from_step, "--from", 0), position(flags.through, "--through", len(steps))
    if first > last:
        files.reader("--from").problem(
            0, f"{steps[first].id} comes after {steps[last].id}, the --through step"
        )
    reasons = {True: "before --from", False: "after --through"}
    return tuple(
        step if step.skip or first <= at <= last else replace(step, skip=reasons[at < first])
        for at, step in enumerate(steps)
    )
