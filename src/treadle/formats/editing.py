"""Changing one key in front matter or a YAML file. Every other line stays as it is, comments included."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from treadle.plan.nodes import BadYaml, Node, parse


class _Change(NamedTuple):
    append: object = None
    put: object = None
    remove: object = None


def dump(value: object, indent: int = 0) -> str:
    text = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1 << 20)
    return "".join(" " * indent + line for line in text.splitlines(keepends=True))


def edit(text: str, keys: Sequence[str], *, append: object = None, put: object = None) -> str:
    """Append to the list at a nested key, or put a value there, or with neither remove the key."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    if not (found := re.match(r"(?ms)\A(\ufeff?\s*---[ \t]*\n)(.*?)^(?=---[ \t]*$)", text)):
        return edit(f"---{newline}---{newline}" + text.removeprefix("\ufeff"), keys, append=append, put=put)
    changed = _edited(found[2], keys, _Change(append, put))
    return (found[1] + changed + text[found.end() :]).replace("\n", newline)


def edit_yaml(
    text: str, keys: Sequence[str], *, append: object = None, put: object = None, remove: object = None
) -> str:
    """`edit` for a whole YAML file, which can also `remove` an entry from a list.

    Raises `ValueError` where the file's style, such as a shared anchor, would make more than that key change.
    """
    newline = "\r\n" if "\r\n" in text else "\n"
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    text = re.sub(r"(?<=[^\n])\Z", "\n", text.removeprefix(bom).replace("\r\n", "\n"))
    change = _Change(append, put, remove)
    with suppress(BadYaml, yaml.YAMLError, ValueError, TypeError):
        changed = _edited(text, keys, change)
        if _data(_root(changed)) == _changed(_data(_root(text)), keys, change):
            return bom + changed.replace("\n", newline)
    raise ValueError(f"{'.'.join(keys)!r} is written in a way that treadle cannot edit safely")


def _root(text: str) -> Node:
    return next((node for node in parse(text, aliases=True, first_line=0) if node.value), Node({}))


def _edited(text: str, keys: Sequence[str], change: _Change) -> str:
    lines = text.splitlines(keepends=True)
    _edit(lines, _root(text), 0, len(lines), keys, change)
    return "".join(lines)


def _edit(lines: list[str], parent: Node, start: int, end: int, keys: Sequence[str], change: _Change) -> None:
    """`parent` is a mapping in block style, on the lines from `start` to `end`."""
    key, rest = keys[0], keys[1:]
    indent = next((_indent(line) for line in lines[start:end] if _counts(line)), 0)
    if (node := parent.get(key)) is None:
        if (value := _changed(None, rest, change)) is not None:
            lines.insert(end, dump({key: value}, indent))
        return
    first, last = node.line, node.line + 1
    for number in range(first + 1, end):
        if _counts(lines[number]):
            if _indent(lines[number]) <= indent and not lines[number].lstrip().startswith("- "):
                break
            last = number + 1
    inside = next((line for line in lines[first + 1 : last] if _counts(line)), "")
    is_block = re.fullmatch(r"[^#]*:\s*(#.*)?\n?", lines[first]) and not inside.lstrip().startswith(
        ("{", "[")
    )
    emptied = rest and change == _Change() and isinstance(node.value, dict) and len(node.value) == 1
    items = node.value if is_block and not rest and isinstance(node.value, list) else []
    if is_block and rest and isinstance(node.value, dict) and not emptied:
        _edit(lines, node, first + 1, last, rest, change)
    elif items and change.append is not None:
        lines.insert(last, dump([change.append], _indent(inside)))
    elif change.remove is not None and any(_data(item) != change.remove for item in items):
        ends = [*(item.line for item in items[1:]), last]
        for item, until in reversed(list(zip(items, ends, strict=True))):
            if _data(item) == change.remove:
                lines[item.line : until] = _comments(lines[item.line : until], _indent(inside))
    else:
        value = _changed(_data(node), rest, change)
        comments = _comments(lines[first:last], indent)
        lines[first:last] = comments + ([] if value in (None, {}) else [dump({key: value}, indent)])


def _comments(lines: list[str], indent: int) -> list[str]:
    """The comments in these lines, each on a line of its own."""
    text = "".join(lines)
    scalars = (token for token in yaml.scan(text, yaml.SafeLoader) if isinstance(token, yaml.ScalarToken))
    for token in reversed(list(scalars)):
        assert token.start_mark and token.end_mark
        text = text[: token.start_mark.index] + text[token.end_mark.index :]
    return [" " * indent + f"{comment}\n" for comment in re.findall("#.*", text)]


def _changed(value: Any, keys: Sequence[str], change: _Change) -> Any:
    if keys:
        entries = dict(value or {})
        entries[keys[0]] = _changed(entries.get(keys[0]), keys[1:], change)
        return {key: item for key, item in entries.items() if item is not None or key != keys[0]} or None
    items = value if isinstance(value, list) else [] if value is None else [value]
    if change.remove is not None:
        return [item for item in items if item != change.remove]
    return change.put if change.append is None else [*items, change.append]


def _data(node: Node) -> Any:
    """Like `plain`, but a value that would be written differently as a number stays text."""
    if isinstance(node.value, dict):
        return {key: _data(item) for key, item in node.value.items()}
    if isinstance(node.value, list):
        return [_data(item) for item in node.value]
    return node.plain() if str(node.plain()).lower() == str(node.value).lower() else node.value


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _counts(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")
