"""The lists that are written in JSON: Ralph's and Task Master's."""

import json
import re
from typing import Any, NamedTuple

from treadle.formats.lists.items import (
    BadList,
    Item,
    Mark,
    TaskList,
    id_from,
    number_repeats,
    says_tests_first,
)
from treadle.plan.errors import suggest

_BETWEEN = re.compile(r"[\ufeff\s,:]*")
_DECODER = json.JSONDecoder(parse_float=str)  # subtask 2.10 is not 2.1
_DONE, _OPEN = ("done", "completed"), ("pending", "in-progress", "in_progress")
_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}
_TOLD = {
    "description": "",
    "details": "Details",
    "steps": "Steps",
    "acceptanceCriteria": "Acceptance Criteria",
    "testStrategy": "Test Strategy",
    "notes": "Notes",
}


class Value(NamedTuple):
    """A JSON value that knows where it is, so that it can be replaced and nothing else."""

    text: str
    data: Any
    start: int
    end: int

    @classmethod
    def after(cls, text: str, at: int) -> "Value":
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]  # it matches anywhere
        data, end = _DECODER.raw_decode(text, start)
        return cls(text, data, start, end)

    def parts(self) -> list["Value"]:
        """Of a list, its items. Of an object, its keys and values in turn."""
        found, at = [], self.start + 1
        while not _BETWEEN.fullmatch(self.text, at, self.end - 1):
            found.append(Value.after(self.text, at))
            at = found[-1].end
        return found

    def member(self, key: str) -> "Value | None":
        parts = self.parts() if isinstance(self.data, dict) and key in self.data else []
        return {name.data: value for name, value in zip(parts[::2], parts[1::2], strict=True)}.get(key)

    def records(self) -> list["Value"]:
        for part in (parts := self.parts() if isinstance(self.data, list) else [Value("", 0, self.start, 0)]):
            if not isinstance(part.data, dict):
                raise BadList(part.start, "this must be a list of objects, one for each task")
        return parts

    def setting(self, key: str, to: object) -> Mark:
        if old := self.member(key):
            return old.start, old.end, json.dumps(to)
        end = self.parts()[-1].end
        return end, end, f', "{key}": {json.dumps(to)}'


def read_json(text: str, tag: str) -> TaskList:
    """`tag` picks among Task Master's lists."""
    try:
        json.loads(text.replace("\ufeff", " ", 1))
        top = Value.after(text, 0)
    except (ValueError, RecursionError) as error:
        raise BadList(
            getattr(error, "pos", 0), f"bad JSON: {getattr(error, 'msg', 'too large or deep')}"
        ) from None
    if stories := top if isinstance(top.data, list) else top.member("userStories") or top.member("stories"):
        return _ralph(top, stories.records())
    if tasks := top.member("tasks") or ((tagged := top.member(tag)) and tagged.member("tasks")):
        return _task_master(tasks.records())
    if isinstance(top.data, dict) and (
        tags := [name for name, one in top.data.items() if isinstance(one, dict) and "tasks" in one]
    ):
        hint = f"'currentTag' in .taskmaster/state.json picks one; {suggest(tag, tags)}"
        raise BadList(0, f"there is no list with the tag {tag!r}", hint)
    raise BadList(0, "this is not a task list", "Ralph's has 'userStories', and Task Master's has 'tasks'")


def _ralph(top: Value, stories: list[Value]) -> TaskList:
    about = top.data if isinstance(top.data, dict) else {}
    context = tuple(str(about[key]) for key in ("project", "name", "description") if about.get(key))
    items = []
    for story in sorted(stories, key=_rank):
        data, item = story.data, _item(story, context)
        by_status = "status" in data and "passes" not in data
        item.done = item.done if by_status else data.get("passes") is True
        item.held = "blocked" if data.get("blocked") else item.held if by_status else None
        item.marks = [story.setting("status", "completed") if by_status else story.setting("passes", True)]
        needs = data.get("dependsOn") or data.get("dependencies")
        item.needs = _names(needs.get("dependsOn") if isinstance(needs, dict) else needs)
        items.append(item)
    _refuse_repeats([story for story in stories if "id" in story.data])
    number_repeats(items)
    return TaskList("Ralph's stories", items, ordered=not any(item.needs for item in items))


def _rank(story: Value) -> float:
    priority = str(story.data.get("priority")).strip().lower()
    return (
        float(priority)
        if re.fullmatch(r"-?\d+(\.\d+)?", priority)
        else _PRIORITIES.get(priority, float("inf"))
    )


def _task_master(tasks: list[Value]) -> TaskList:
    _refuse_repeats(tasks)
    items: list[Item] = []
    #: What a dependency on each id means.
    meant: dict[str, list[Item]] = {}
    for task in sorted(tasks, key=_turn):
        parent = _item(task, ())
        subtasks = task.member("subtasks") if task.data.get("subtasks") else None
        meant[parent.id] = _subtasks(parent, subtasks.records()) if subtasks else [parent]
        for item in meant[parent.id] if subtasks else ():
            meant.setdefault(item.id, []).append(item)
        items += meant[parent.id]
    number_repeats(items)
    for item in items:
        needs = item.needs or ()
        item.needs = [one for name in needs for one in [its.id for its in meant.get(name, ())] or [name]]
    return TaskList("Task Master's tasks", items, ordered=False)


def _turn(task: Value) -> tuple[int, int, str]:
    priority, needs = str(task.data.get("priority")).lower(), _names(task.data.get("dependencies"))
    return _PRIORITIES.get(priority, 2), len(needs), str(task.data.get("id")).zfill(20)


def _subtasks(parent: Item, records: list[Value]) -> list[Item]:
    items = [_item(record, (f"It is part of the task: {parent.title}", parent.text)) for record in records]
    siblings = {item.id for item in items}
    for item in items:
        item.id, item.section = item.id if "." in item.id else f"{parent.id}.{item.id}", parent.id
        own = [
            f"{parent.id}.{name}" if name in siblings and "." not in name else name
            for name in item.needs or ()
        ]
        item.needs = [*(parent.needs or ()), *own]
        item.done, item.held = item.done or parent.done, item.held or parent.held
    if len(left := [item for item in items if not item.done]) == 1:
        left[0].marks += parent.marks
    return items


def _item(record: Value, context: tuple[str, ...]) -> Item:
    data = record.data
    title = " ".join(str(data.get("title") or data.get("description") or "").split())
    if not title:
        raise BadList(record.start, "this task has neither a title nor a description")
    parts = []
    for key, heading in _TOLD.items():
        if value := data.get(key):
            text = "\n".join(f"- {one}" for one in value) if isinstance(value, list) else str(value)
            parts.append(f"## {heading}\n\n{text}" if heading else text)
    status = str(data.get("status") or "pending").strip().lower()
    return Item(
        id=next(iter(_names(data.get("id"))), None) or id_from(title),
        title=title,
        text="\n\n".join(parts),
        context=context,
        at=record.start,
        done=status in _DONE,
        marks=[record.setting("status", "done")],
        held=None if status in _DONE + _OPEN else status,
        needs=_names(data.get("dependencies")),
        tests_first=says_tests_first(title),
    )


def _names(ids: object) -> list[str]:
    """Ids mix numbers and text."""
    return [
        "-".join(str(one).split())
        for one in (ids if isinstance(ids, list) else [ids])
        if one not in (None, "")
    ]


def _refuse_repeats(records: list[Value]) -> None:
    seen = set()
    for record in records:
        if (name := str(record.data.get("id"))) in seen and "id" in record.data:
            raise BadList(record.start, f"an earlier task has the id {name} too", "give each its own")
        seen.add(name)
