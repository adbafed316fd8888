"""A folder of numbered slices, and loose work orders: the two ways in which slices make a plan."""

from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

from msgspec.structs import replace

from treadle.formats.names import Name, plan_files, read_name
from treadle.formats.slice import Slice, Slicer
from treadle.plan.errors import some, suggest
from treadle.plan.model import Step

MAX_STEPS = 10_000
#: Each hint about an unknown id compares it with all the others.
MAX_HINTS = 20
#: What an editor may have saved a step as.
_NEAR_MISSES = (".txt", ".markdown", ".mdx")
_LISTS = ("tasks.md", "prd.json", "tasks.json", "tasks/tasks.json")


def folder_steps(slicer: Slicer, folder: Path) -> list[Step]:
    reader = slicer.files.reader(folder)
    names = [read_name(path) for path in plan_files(folder)]
    numbered = sorted((name for name in names if name.order), key=lambda name: name.order or ())
    if ignored := [name.path.name for name in names if not name.order]:
        reader.warn(0, f"ignored, since a step's name starts with a number: {some(ignored)}")
    if misnamed := [path.name for path in plan_files(folder, _NEAR_MISSES) if read_name(path).order]:
        reader.warn(0, f"ignored, since a step's name ends in .md or .pg: {some(misnamed)}")
    include = slicer.flags.include_specification
    include = slicer.config.include_specification if include is None else include
    if not any(include or not name.specification for name in numbered):
        others = f"; to run {some(ignored, 3)} as work orders, name the files" if ignored else ""
        if lists := [path for name in _LISTS if (path := folder / name).is_file()]:
            others = f"; to run its task list, name that: {slicer.files.reader(lists[0]).file}"
        reader.problem(0, "the folder has no steps", f"a step is a file named like 10-add-login.md{others}")
    slices = _read_all(slicer, numbered, folder)
    _refuse_notes(slices)
    check_ids(slices, complete=len(slices) == len(numbered))

    shared = [_as_context(one) for one in slices if one.name.specification]
    steps = []
    for one in slices:
        context = (
            ("# Shared Context", *shared, "# Active Prompt") if shared and not one.name.specification else ()
        )
        step = slicer.step(one, context=(*context, one.role.policy() if one.role else ""))
        implements = (
            one.keys.type or one.name.type or "implement"
        ) == "implement" and not one.name.specification
        must_change = implements and step.report != "gate"
        step = replace(
            step,
            shared=one.keys.context_mode != "fresh",
            report="gate" if step.report == "gate" else "required",
            allow_empty=not must_change if one.keys.allow_empty is None else one.keys.allow_empty,
            skip="a specification" if one.name.specification and not include else None,
        )
        steps.append(step)
    return steps


def work_orders(slicer: Slicer, paths: Sequence[Path]) -> list[Step]:
    """Each is independent, unless they share a conversation."""
    together = slicer.flags.shared_context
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


def _read_all(slicer: Slicer, names: list[Name], folder: Path) -> list[Slice]:
    if len(names) > MAX_STEPS:
        slicer.files.reader(folder).problem(0, f"{len(names):,} steps are over the limit of {MAX_STEPS:,}")
        return []
    return [one for name in names if (one := slicer.read(name))]


def _refuse_notes(slices: list[Slice]) -> None:
    steps = [one for one in slices if not one.name.specification]
    bare = [one for one in steps if one.document.front is None and not one.name.type]
    for one in bare if len(bare) < len(steps) else ():
        cause = "this file may be a note: unlike the others, it has neither front matter nor a typed name"
        hint = "give it front matter, or a name like NN-implement-x.md, or take its number away"
        one.document.reader.problem(
            1, f"{cause} ({len(steps) - len(bare)} of {len(steps)} files are steps)", hint
        )


def check_ids(slices: list[Slice], complete: bool) -> None:
    """Without `complete`, an unknown id may be that of a file which could not be read."""
    every = {one.id for one in slices}
    earlier: dict[str, Slice] = {}
    misses = count()
    for one in slices:
        for need in (need for need in one.keys.depends_on or () if need not in earlier):
            if need in every:
                one.problem(
                    "depends_on", f"it depends on {need!r}, which does not sort earlier", "renumber the files"
                )
            elif complete:
                hint = suggest(need, earlier) if next(misses) < MAX_HINTS else None
                one.problem("depends_on", f"it depends on {need!r}, and no step has that id", hint)
        if one.id in earlier:
            one.problem("id", f"the id {one.id!r} is also that of {earlier[one.id].name.path.name}")
        earlier.setdefault(one.id, one)


def _as_context(specification: Slice) -> str:
    return "\n\n".join(
        part for part in (specification.keys.semantics(), specification.document.body.strip()) if part
    )
