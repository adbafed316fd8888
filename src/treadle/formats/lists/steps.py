"""From a task list to steps, and from a passed step to its done mark."""

import json
import re
import shlex
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from treadle.formats.files import Document, Files
from treadle.formats.folders import MAX_STEPS
from treadle.formats.front_matter import FrontMatter
from treadle.formats.lists import markdown
from treadle.formats.lists.boxes import read_markdown
from treadle.formats.lists.items import BadList, Item, TaskList, unticked
from treadle.formats.lists.ordering import arrange, red_stretches
from treadle.formats.lists.records import read_json
from treadle.formats.names import Name
from treadle.formats.schema import Invalid, keys_of
from treadle.formats.slice import Slicer
from treadle.formats.stacks import proposed_checks
from treadle.plan.errors import some
from treadle.plan.model import TICKED, Step
from treadle.plan.nodes import Node

_LIST_NAME = re.compile(r"(?i)to-?dos?|tasks|checklist")
_LIST_WORD = re.compile(r"(?i)(?<![a-z])(to.?dos?|tasks|checklist|plan|backlog|roadmap)$")
_TASKS = re.compile(r"(?i)(^|> )(to.?dos?|tasks|task list|backlog)\b")
_CRITERIA = re.compile(r"(?i)\bcriteria\b|\bacceptance\W*$|definition of done|done when|\brequirements\W*$")
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_INTRODUCTION = """# The Task List

Your task is one item of the list in {}. Do that item and no other. Do not edit the list: \
the runner marks the item as done once it has passed."""


def list_steps(slicer: Slicer, path: Path) -> list[Step] | None:
    """`None` if the file is a work order."""
    files, reader = slicer.files, slicer.files.reader(path)
    is_json = path.suffix.lower() == ".json"
    if slicer.flags.read_as == "work-order" and not is_json:
        return None
    try:
        text = files.text(path)
    except Invalid:
        return []
    read = partial(read_json, tag=_current_tag(files, path)) if is_json else read_markdown
    try:
        if not is_json and not slicer.flags.read_as and (why := _why_not_a_list(path, text)):
            if markdown.split(markdown.read_lines(text))[0]:
                hint = "to run each box as a step: --read-as list"
                reader.warn(0, f"read as one work order, and not as a task list, since {why}", hint)
            return None
        found = read(text)
        if not 0 < len(found.items) <= MAX_STEPS:
            hint = "an item is a line like '- [ ] Add login'; to run the file whole: --read-as work-order"
            cause = f"the list has over {MAX_STEPS:,} items" if found.items else "the list has no items"
            raise BadList(0, cause, None if is_json or found.items else hint)
        for item in (item for item in found.items if _NOT_TEXT.search(item.id + item.title + item.text)):
            raise BadList(item.at, "this item holds a NUL, or half of a character")
        if any(
            map(_NOT_TEXT.search, {text for item in found.items for text in (*item.context, item.held or "")})
        ):
            raise BadList(0, "the list holds a NUL, or half of a character")
        items = arrange(found)
    except BadList as bad:
        reader.problem(text.count("\n", 0, bad.at) + 1, bad.cause, bad.hint)
        return []
    if not is_json and not slicer.flags.read_as:
        left = sum(not item.done for item in items)
        hint = "to run the file as one step: --read-as work-order"
        reader.warn(0, f"read as {found.kind}, with {left} of {len(items)} items to do", hint)
    ends = [end.start() for end in re.finditer("\n", text)] if found.warnings else []
    for at, cause in found.warnings:
        reader.warn(bisect_left(ends, at) + 1, cause)
    if held := [f"{item.id} ({item.held})" for item in items if item.held and not item.done]:
        reader.warn(0, f"held, and not run: {some(held)}")
    return _steps(slicer, path, found, items, lru_cache(2)(read))


def _why_not_a_list(path: Path, text: str) -> str | None:
    keys = re.findall(r"(?m)^([\w-]+):", markdown.front_matter(text))
    if path.suffix.lower() == ".pg" or {*keys} & {*keys_of(FrontMatter), *FrontMatter.aliases}:
        return "it has a step's front matter or extension"
    blocks, outside = markdown.split(markdown.read_lines(text))
    if _LIST_NAME.fullmatch(path.stem) or read_markdown(text).kind != "a checklist":
        return None
    if not blocks:
        return "it has no boxes"
    if any(_CRITERIA.search(line.live) for line in outside if line.level or len(line.live) < 40):
        return "it has acceptance criteria"
    if _LIST_WORD.search(path.stem) or all(_TASKS.search(block.first.under()) for block in blocks):
        return None
    return "it has text beside its boxes" if any(markdown.prose(outside)) else None


def _current_tag(files: Files, path: Path) -> str:
    state = path.parent.parent / "state.json"
    if state.parent.name == ".taskmaster" and state.exists():
        try:
            return str(json.loads(files.text(state)).get("currentTag") or "master")
        except (ValueError, AttributeError):
            files.reader(state).problem(0, "this is not a JSON object, so the current tag is not known")
        except Invalid:
            pass
    return "master"


def _steps(
    slicer: Slicer, path: Path, found: TaskList, items: list[Item], read: Callable[[str], TaskList]
) -> list[Step]:
    reader = slicer.files.reader(path)
    shown = path.relative_to(slicer.root) if path.is_relative_to(slicer.root) else path
    excused, red_before = set[str](), set[str]()
    for stretch, last in red_stretches(items):
        excused.update(item.id for item in stretch)
        red_before.update(item.id for item in (*stretch[1:], last) if item)
        if (slicer.project.checks or found.checks) and (names := [one.id for one in stretch if not one.done]):
            then = f"It must pass again with {last.id}" if last else "No later item makes it pass"
            reader.warn(0, f"tests come first, so the whole suite is not asked of {some(names)}. {then}")
    steps = []
    for item in items:
        keys: dict[str, object] = {"type": "test"} if item.tests_first else {}
        if checks := (*item.checks, *(() if item.id in excused else found.checks)):
            keys["verify"] = checks
        document = Document(reader, Node.of(keys), "", f"# {item.title}\n\n{item.text}".rstrip() + "\n", 0)
        one = slicer.slice(Name(path, None, item.id, "verify" if item.only_checks else None), document)
        step = slicer.step(one, context=(_INTRODUCTION.format(shown), *item.context, "# Your Task"))
        if item.id in excused:
            own = tuple(check for check in step.checks if check not in step.project_checks)
            step = replace(step, checks=own, project_checks=())
        step = replace(
            step,
            id=item.id,
            fingerprint=item.fingerprint,
            needs=None if item.needs is None else tuple(item.needs),
            skip=TICKED if item.done else item.held and f"held: {item.held}",
            report="required",
            allow_empty=item.only_checks or bool(one.keys.allow_empty),
            red_before=item.id in red_before,
            tick=partial(_tick, read, item.id, item.fingerprint),
        )
        steps.append(step)
    if (
        not slicer.project.checks
        and not any(step.checks for step in steps)
        and not all(s.skip for s in steps)
    ):
        flags = " ".join(f"--verify {shlex.quote(check)}" for check in proposed_checks(slicer.root))
        hint = f"this project's check seems to be: {flags}" if flags else "give one: --verify COMMAND"
        hint += "; or set 'verify' in .treadle/config.yaml"
        reader.warn(0, "there is no check, so every step will be only claimed", hint)
    return steps


def _tick(read: Callable[[str], TaskList], id: str, fingerprint: str, data: bytes) -> bytes | None:
    """The list is read anew, since marks and people's edits move its items.

    A tick in a box moves nothing. So a list is read without those, and one reading serves many steps.
    """
    text = data.decode(errors="surrogateescape")
    with suppress(BadList):
        items = read(unticked(text)).items
        for item in (item for item in items if item.id == id and item.fingerprint == fingerprint):
            for start, end, mark in sorted(() if item.done else item.marks, reverse=True):
                if text[start:end] != "X":
                    text = text[:start] + mark + text[end:]
            return text.encode(errors="surrogateescape")
    return None
