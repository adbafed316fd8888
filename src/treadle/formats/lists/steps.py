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

from treadle.formats.files import MAX_STEPS, Document, Files
from treadle.formats.front_matter import FrontMatter
from treadle.formats.lists import markdown
from treadle.formats.lists.boxes import is_plain, read_markdown
from treadle.formats.lists.items import BadList, Item, TaskList, unticked
from treadle.formats.lists.ordering import arrange, red_stretches
from treadle.formats.lists.records import read_json
from treadle.formats.names import Name
from treadle.formats.schema import Invalid, Reader, keys_of, unless_invalid
from treadle.formats.slice import Slicer
from treadle.plan.errors import some
from treadle.plan.model import TICKED, Step
from treadle.plan.naming import plan_key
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
    files, read_as = slicer.project.files, slicer.project.flags.read_as
    reader, is_json = files.reader(path), path.suffix.lower() == ".json"
    if read_as == "work-order" and not is_json:
        return None
    if (text := unless_invalid(files.text, path)) is None:
        return []
    read = partial(read_json, tag=_current_tag(files, path)) if is_json else _read_markdown
    guessed = not is_json and not read_as
    if guessed and _is_work_order(reader, path, text):
        return None
    try:
        _check(found := read(text), is_json)
        items = arrange(found)
    except BadList as bad:
        reader.problem(text.count("\n", 0, bad.at) + 1, bad.cause, bad.hint)
        return []
    if guessed:
        left = sum(not item.done for item in items)
        hint = "to run the file as one step: --read-as work-order"
        reader.warn(0, f"read as {found.kind}, with {left} of {len(items)} items to do", hint)
    ends = [end.start() for end in re.finditer("\n", text)] if found.warnings else []
    for at, cause in found.warnings:
        reader.warn(bisect_left(ends, at) + 1, cause)
    if held := [f"{item.id} ({item.held})" for item in items if item.held and not item.done]:
        reader.warn(0, f"held, and not run: {some(held)}")
    return _steps(slicer, path, found, items, lru_cache(2)(read))


def _read_markdown(text: str) -> TaskList:
    return read_markdown(markdown.outline(text))


def _check(found: TaskList, is_json: bool) -> None:
    if not found.items:
        hint = "an item is a line like '- [ ] Add login'; to run the file whole: --read-as work-order"
        raise BadList(0, "the list has no items", None if is_json else hint)
    if len(found.items) > MAX_STEPS:
        raise BadList(0, f"the list has over {MAX_STEPS:,} items")
    for item in (item for item in found.items if _NOT_TEXT.search(item.id + item.title + item.text)):
        raise BadList(item.at, "this item holds a NUL, or half of a character")
    if any(
        map(_NOT_TEXT.search, {text for item in found.items for text in (*item.context, item.held or "")})
    ):
        raise BadList(0, "the list holds a NUL, or half of a character")


def _is_work_order(reader: Reader, path: Path, text: str) -> bool:
    outline = markdown.outline(text)
    if (why := _why_not_a_list(path, text, outline)) and outline.blocks:
        hint = "to run each box as a step: --read-as list"
        reader.warn(0, f"read as one work order, and not as a task list, since {why}", hint)
    return bool(why)


def _why_not_a_list(path: Path, text: str, outline: markdown.Outline) -> str | None:
    keys = re.findall(r"(?m)^([\w-]+):", markdown.front_matter(text))
    if path.suffix.lower() == ".pg" or {*keys} & {*keys_of(FrontMatter), *FrontMatter.aliases}:
        return "it has a step's front matter or extension"
    blocks, outside = outline.blocks, outline.outside
    if _LIST_NAME.fullmatch(path.stem) or not is_plain(outline):
        return None
    if not blocks:
        return "it has no boxes"
    if any(_CRITERIA.search(line.live) for line in outside if line.level or len(line.live) < 40):
        return "it has acceptance criteria"
    if _LIST_WORD.search(path.stem) or all(_TASKS.search(block.first.under()) for block in blocks):
        return None
    has_prose = any(not line.level and re.search(r"\w", line.live) for line in outside)
    return "it has text beside its boxes" if has_prose else None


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
    project, reader = slicer.project, slicer.project.files.reader(path)
    introduction = _INTRODUCTION.format(*plan_key([path], project.root))
    excused, red_before = set[str](), set[str]()
    for stretch, last in red_stretches(items):
        excused.update(item.id for item in stretch)
        red_before.update(item.id for item in (*stretch[1:], last) if item)
        if (project.checks or found.checks) and (names := [one.id for one in stretch if not one.done]):
            then = f"It must pass again with {last.id}" if last else "No later item makes it pass"
            reader.warn(0, f"tests come first, so the whole suite is not asked of {some(names)}. {then}")
    steps = []
    for item in items:
        keys: dict[str, object] = {"type": "test"} if item.tests_first else {}
        if checks := (*item.checks, *(() if item.id in excused else found.checks)):
            keys["verify"] = checks
        document = Document(reader, Node.of(keys), "", f"# {item.title}\n\n{item.text}".rstrip() + "\n", 0)
        one = slicer.slice(
            Name(path, item.id, None, item.id, "verify" if item.only_checks else None), document
        )
        step = slicer.step(one, (introduction, *item.context, "# Your Task"))
        if item.id in excused:
            own = tuple(check for check in step.checks if check not in step.project_checks)
            step = replace(step, checks=own, project_checks=())
        step = replace(
            step,
            fingerprint=item.fingerprint,
            needs=None if item.needs is None else tuple(item.needs),
            skip=TICKED if item.done else item.held and f"held: {item.held}",
            report="required",
            allow_empty=item.only_checks or bool(one.keys.allow_empty),
            red_before=item.id in red_before,
            tick=partial(_tick, read, item.id, item.fingerprint),
        )
        steps.append(step)
    if not project.checks and not any(step.checks for step in steps) and not all(s.skip for s in steps):
        reader.warn(0, "there is no check, so every step will be only claimed", _check_hint(project.root))
    return steps


def _check_hint(root: Path) -> str:
    from treadle.formats.stacks import proposed_checks

    flags = " ".join(f"--verify {shlex.quote(check)}" for check in proposed_checks(root))
    hint = f"this project's check seems to be: {flags}" if flags else "give one: --verify COMMAND"
    return f"{hint}; or set 'verify' in .treadle/config.yaml"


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
