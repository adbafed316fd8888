"""The lists that are written in Markdown: spec-kit's, ralphex's and plain ones."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby

from treadle.formats.lists.items import BadList, Item, TaskList, id_from, number_repeats, says_tests_first
from treadle.formats.lists.markdown import Block, Line, Outline, joined

_ID = r"T\d+[A-Za-z]?"
_TASK = re.compile(rf"\**((?:{_ID}|TXXX)(?:/{_ID})*)\b[*:.]*\s*((?:\[[^\]]*\](?!\()\s*)*)(.*)")
_IDS = rf"{_ID}(?:(?:\s*(?:[-–/,&]|and\b))+\s*{_ID})*"
_DEPENDS = re.compile(rf"(?i:depends on)[*:\s]*({_IDS})")
#: It matches ids with no verb too, or the search would start again at each of them.
_STATED = re.compile(rf"\b({_IDS})(?:\)?\s+(blocks?|depends? on)\s+\(?({_IDS}))?")
_VERIFICATION = re.compile(r"(?m)\*\*Verification:?\*\*:?\s*(?:[Rr]un )?`([^`\n]+)`(?: passes)?\.?$")
_SECTION = re.compile(r"(?:Task|Iteration)\s++([^:]{1,500}):\s*(.*)")
_COMMANDS = re.compile(
    r"\s*[-*+]\s++(?:\[[ xX]\]\s++)?(?:[^`]*:\**\s*|Run )?(`[^`]+`(?:(?:,? (?:and|then)|,) `[^`]+`)*)"
)
_SIDE_BY_SIDE = re.compile(r"[(\[]P[)\]]")
_NEARLY_A_BOX = re.compile(r"\s*[-*+]\s*\[ *\](?![(\[])")
#: The last two are what ralphex's and spec-kit's templates end with.
_ONLY_CHECKS = re.compile(r"\[VERIFY\]|Verify acceptance criteria|Run quickstart\.md validation")


def is_plain(outline: Outline) -> bool:
    """Whether it is in neither tool's format."""
    return not _is_spec_kit(outline.blocks) and not any(_section(block.first) for block in outline.blocks)


def _is_spec_kit(blocks: list[Block]) -> bool:
    ids = [task[1] if (task := _TASK.match(block.words)) else "" for block in blocks]
    # Its ids count from T001. An item that starts with a ticket's number must not hide all the others.
    return any(re.match(r"T0\d\d", id) for id in ids) or (bool(ids) and all(len(id) > 3 for id in ids))


def read_markdown(outline: Outline) -> TaskList:
    lines, blocks, outside = outline
    if is_plain(outline):
        found = _checklist(blocks, outside)
    elif _is_spec_kit(blocks):
        found = _spec_kit(blocks, outside)
    else:
        return _ralphex(lines)
    cause = "this is not a box, so it is not a step; a box is written '- [ ] '"
    found.warnings += [(line.at, cause) for line in lines if _NEARLY_A_BOX.match(line.live) and not line.box]
    return found


def _checklist(blocks: list[Block], outside: list[Line]) -> TaskList:
    items, context = [], _contexts(outside)
    for block in (block for block in blocks if block.words):
        title = " ".join(_SIDE_BY_SIDE.sub("", block.words).replace("[VERIFY]", "").split())
        items.append(_item(block, id_from(re.sub(r"^\d+\.[\d.]* ", "", title)), title, context))
    number_repeats(items)
    return TaskList("a checklist", items)


def _item(block: Block, id: str, title: str, context: Callable[[Line], tuple[str, ...]]) -> Item:
    line = block.first
    return Item(
        id=id,
        title=title or id,
        text=block.details,
        context=context(line),
        at=line.at,
        done=not line.marks,
        marks=line.marks,
        group=line.under() if _SIDE_BY_SIDE.search(block.words) else None,
        only_checks=bool(_ONLY_CHECKS.search(block.words)),
        tests_first=says_tests_first(title),
    )


def _contexts(outside: list[Line]) -> Callable[[Line], tuple[str, ...]]:
    """For a line: the headings that it is under, each with its own prose."""
    under: defaultdict[object, list[Line]] = defaultdict(list)
    for line in outside:
        under[line.headings].append(line)
    texts = {headings: joined(lines) for headings, lines in under.items()}
    return lambda line: tuple(texts.get(line.headings[:n], "") for n in range(len(line.headings) + 1))


def _spec_kit(blocks: list[Block], outside: list[Line]) -> TaskList:
    found, context = TaskList("spec-kit's tasks", []), _contexts(outside)
    named: dict[str, Item] = {}
    tasks = []
    for block in blocks:
        line = block.first
        if "validation checklist" in line.under().lower():
            continue
        if not (task := _TASK.match(block.words)):
            if line.marks and "checklist" not in line.under().lower():
                found.warnings.append((line.at, "this box has no task id, so it is not a step"))
            continue
        if task[1] == "TXXX":
            raise BadList(
                line.at, "TXXX is the template's placeholder", "give the task a number, or remove it"
            )
        item = _item(block, task[1].partition("/")[0], task[3], context)
        item.section, item.checks = line.under(2), tuple(_VERIFICATION.findall(f"{task[3]}\n{item.text}"))
        item.text = "\n\n".join(filter(None, (f"{task[1]} {task[2]}".strip(), item.text)))
        for name in task[1].split("/"):
            if named.setdefault(name, item) is not item:
                raise BadList(line.at, f"an earlier task is {name} too", "give each task its own number")
        tasks.append((item, line))
    found.items = [item for item, _ in tasks]
    _find_tests_first(tasks)
    ids_in = _ranges(named)
    for item in found.items:
        stated = _DEPENDS.findall(f"{item.title}\n{item.text}")
        item.needs = [name for ids in stated for name in ids_in(ids)]
    for line in outside:
        for left, verb, right in (stated for stated in _STATED.findall(line.live) if stated[1]):
            first, then = (left, right) if verb.startswith("block") else (right, left)
            for name in ids_in(then):
                if name not in named:
                    raise BadList(line.at, f"no task is {name}")
                named[name].needs = [*dict.fromkeys([*(named[name].needs or ()), *ids_in(first)])]
    return found


def _ranges(named: dict[str, Item]) -> Callable[[str], list[str]]:
    """For `T004, T006-T009`: the ids. A range is the tasks from one end to the other."""
    names, places = list(named), {name: at for at, name in enumerate(named)}

    def ids_in(text: str) -> list[str]:
        found: dict[str, None] = {}
        for first, last in re.findall(rf"({_ID})(?:\s*[-–]\s*({_ID}))?", text):
            between = names[places[first] : places[last]] if {first, last} <= named.keys() else []
            found |= dict.fromkeys(filter(None, (first, *between, last)))
        return [named[name].id if name in named else name for name in found]

    return ids_in


def _find_tests_first(tasks: list[tuple[Item, Line]]) -> None:
    """A heading says so, or a phase has its tests ahead of its other tasks."""
    for _, phase in groupby(reversed(tasks), lambda task: task[0].section):
        code_follows = False
        for item, line in phase:
            level, heading = line.headings[-1] if line.headings else (0, "")
            tests = level > 2 and bool(re.match(r"(?i)\W*(\w+ )?tests\b", heading))
            item.tests_first |= (tests and code_follows) or bool(
                re.search(r"(?i)tests?[ -]first", heading[:500])
            )
            code_follows |= not tests


def _section(line: Line) -> re.Match[str] | None:
    return next((_SECTION.match(title) for level, title in line.headings if level == 3), None)


def _ralphex(lines: list[Line]) -> TaskList:
    sections: list[list[Line]] = []
    shared, checks, strays, warnings, inside = [], list[str](), [], [], False
    for line in lines:
        if line.level == 3 and _section(line):
            sections.append([])
        inside = bool(line.level == 3 and _section(line)) or (inside and line.level not in (1, 2))
        if inside:
            sections[-1].append(line)
        elif "validation commands" in line.under().lower():
            if commands := _COMMANDS.match(line.live):
                checks += commands[1].split("`")[1::2]
            elif line.text.strip() and not line.level:
                warnings.append((line.at, "this is not a bullet like - `make test`, so it is not a check"))
            continue
        elif not sections or re.search(r"(?i)> (overview|context)", line.under(2)):
            shared.append(line)
        if line.marks and not inside:
            strays.append(line.at)
    items, context = [], (joined(shared),)
    for first, *rest in sections:
        heading = _section(first)
        assert heading
        # A box that speaks of boxes is an example, and does not count.
        boxes = [line for line in rest if (box := line.box) and not re.search(r"\[[ xX]\]", box[2] or "")]
        marks = [mark for line in boxes for mark in line.marks]
        items.append(
            Item(
                id=f"task-{'-'.join(heading[1].split())}",
                title=heading[2] or f"Task {heading[1]}",
                text=joined(rest),
                context=context,
                at=first.at,
                done=bool(boxes) and not marks,
                marks=marks,
                tests_first=says_tests_first(heading[2]),
                only_checks=bool(_ONLY_CHECKS.search(heading[2])),
            )
        )
    number_repeats(items)
    strayed = [(at, "a box that is under no '### Task N:' heading is not a step") for at in strays[:1]]
    return TaskList("a ralphex plan", items, checks=tuple(checks), warnings=warnings[:1] + strayed)
