"""The ways in which slices make a plan: a numbered folder, loose work orders, and a program's tasks."""

from collections.abc import Sequence
from itertools import chain, count, filterfalse
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from treadle.formats.files import MAX_STEPS, Document
from treadle.formats.names import Name, plan_files, read_name
from treadle.formats.slice import Slice, Slicer
from treadle.plan.errors import some
from treadle.plan.model import Step
from treadle.plan.nodes import Node
from treadle.plan.task import Task

#: What an editor may have saved a step as.
_NEAR_MISSES = (".txt", ".markdown", ".mdx")
_LISTS = ("tasks.md", "prd.json", "tasks.json", "tasks/tasks.json")


def folder_steps(slicer: Slicer, folder: Path) -> list[Step]:
    project, reader = slicer.project, slicer.project.files.reader(folder)
    names = [read_name(path) for path in plan_files(folder)]
    numbered = sorted([name for name in names if name.order], key=attrgetter("order"))
    if ignored := [name.path.name for name in names if not name.order]:
        reader.warn(0, f"ignored, since a step's name starts with a number: {some(ignored)}")
    if misnamed := [path.name for path in plan_files(folder, _NEAR_MISSES) if read_name(path).order]:
        reader.warn(0, f"ignored, since a step's name ends in .md or .pg: {some(misnamed)}")
    include = project.flags.include_specification
    include = project.config.include_specification if include is None else include
    if not any(include or not name.specification for name in numbered):
        others = f"; to run {some(ignored, 3)} as work orders, name the files" if ignored else ""
        if lists := [path for name in _LISTS if (path := folder / name).is_file()]:
            others = f"; to run its task list, name that: {project.files.reader(lists[0]).file}"
        reader.problem(0, "the folder has no steps", f"a step is a file named like 10-add-login.md{others}")
    slices = _read_all(slicer, numbered, folder)
    _refuse_notes(slices)
    _check_ids(slicer, slices, complete=len(slices) == len(numbered))

    shared = [_as_context(one) for one in slices if one.name.specification]
    context = ("# Shared Context", *shared, "# Active Prompt") if shared else ()
    return [_in_folder(slicer, one, context, include) for one in slices]


def _in_folder(slicer: Slicer, one: Slice, context: tuple[str, ...], include_specification: bool) -> Step:
    keys, specification = one.keys, one.name.specification
    must_change = one.type == "implement" and not specification and not keys.gate_outcome
    return replace(
        slicer.step(one, (() if specification else context) + _policy(one)),
        skip="a specification" if specification and not include_specification else None,
        shared=keys.context_mode != "fresh",
        report="gate" if keys.gate_outcome else "required",
        allow_empty=not must_change if keys.allow_empty is None else keys.allow_empty,
    )


def work_orders(slicer: Slicer, paths: Sequence[Path]) -> list[Step]:
    """Each is independent, unless they share a conversation."""
    together = slicer.project.flags.shared_context
    names = [read_name(path) for path in (sorted(paths) if together else paths)]
    steps: dict[str, Step] = {}
    for one in _read_all(slicer, names, paths[0].parent):
        step = slicer.step(one)
        # A slice that is run by itself is taken to have what it depends on.
        needs = tuple(need for need in step.needs or () if need in steps)
        numbered = (f"{step.id}-{number}" for number in count(len(steps) + 1))
        unique = next(name for name in chain([step.id], numbered) if name not in steps)
        steps[unique] = replace(
            step, id=unique, needs=None if together else needs, shared=together, quotes_previous=together
        )
    return list(steps.values())


def task_steps(slicer: Slicer, tasks: Sequence[Task]) -> list[Step]:
    project, slices = slicer.project, []
    for task in tasks:
        keys = {"id": task.id, **task.keys}
        document = Document(project.files.reader(f"task {task.id}"), Node.of(keys), ascii(keys), task.text, 0)
        path = Path(project.root, f"{task.id}.md")
        slices.append(slicer.slice(Name(path, path.stem, None, task.id), document))
    _check_ids(slicer, slices, complete=True)
    return [slicer.step(one, _policy(one)) for one in slices]


def _policy(one: Slice) -> tuple[str, ...]:
    return (one.role.policy(),) if one.role else ()


def _read_all(slicer: Slicer, names: list[Name], folder: Path) -> list[Slice]:
    if len(names) > MAX_STEPS:
        cause = f"{len(names):,} steps are over the limit of {MAX_STEPS:,}"
        slicer.project.files.reader(folder).problem(0, cause)
        return []
    documents = slicer.project.files.documents([name.path for name in names])
    return [slicer.slice(name, found) for name, found in zip(names, documents, strict=True) if found]


def _refuse_notes(slices: list[Slice]) -> None:
    steps = [one for one in slices if not one.name.specification]
    bare = [one for one in steps if one.document.front is None and not one.name.type]
    for one in bare if len(bare) < len(steps) else ():
        cause = "this file may be a note: unlike the others, it has neither front matter nor a typed name"
        hint = "give it front matter, or a name like NN-implement-x.md, or take its number away"
        one.document.reader.problem(
            1, f"{cause} ({len(steps) - len(bare)} of {len(steps)} files are steps)", hint
        )


def _check_ids(slicer: Slicer, slices: list[Slice], complete: bool) -> None:
    """Without `complete`, an unknown id may be that of a file which could not be read."""
    every = {one.id for one in slices}
    earlier: dict[str, Slice] = {}
    for one in slices:
        for need in filterfalse(earlier.__contains__, one.keys.depends_on or ()):
            if need in every:
                cause = f"it depends on {need!r}, which does not sort earlier"
                one.document.problem("depends_on", cause, "renumber the files")
            elif complete:
                hint = slicer.project.files.nearest_id(need, earlier)
                one.document.problem("depends_on", f"it depends on {need!r}, and no step has that id", hint)
        if (first := earlier.setdefault(one.id, one)) is not one:
            one.document.problem("id", f"the id {one.id!r} is also that of {first.name.path.name}")


def _as_context(specification: Slice) -> str:
    return "\n\n".join(filter(None, (specification.keys.semantics(), specification.document.body.strip())))
