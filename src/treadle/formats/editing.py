"""Changing one key in a file's front matter. Every other line stays as it is, comments included."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

from treadle.plan.nodes import Node, parse


def dump(value: object, indent: int = 0) -> str:
    text = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1 << 20)
    return "".join(" " * indent + line for line in text.splitlines(keepends=True))


def edit(text: str, keys: Sequence[str], *, append: object = None, put: object = None) -> str:
    """Append to the list at a nested key, or put a value there, or with neither remove the key."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    if not (found := re.match(r"(?ms)\A(\ufeff?\s*---[ \t]*\n)(.*?)^(?=---[ \t]*$)", text)):
        return edit(f"---{newline}---{newline}" + text.removeprefix("\ufeff"), keys, append=append, put=put)
    root = next((node for node in parse(found[2], aliases=True, first_line=0) if node.value), Node({}))
    lines = found[2].splitlines(keepends=True)
    _edit(lines, root, 0, len(lines), keys, append, put)
    return (found[1] + "".join(lines) + text[found.end() :]).replace("\n", newline)


def _edit(
    lines: list[str], parent: Node, start: int, end: int, keys: Sequence[str], append: object, put: object
) -> None:
    """`parent` is a mapping in block style, on the lines from `start` to `end`."""
    key, rest = keys[0], keys[1:]
    indent = next((_indent(line) for line in lines[start:end] if _counts(line)), 0)
    if (node := parent.get(key)) is None:
        if (value := _changed(None, rest, append, put)) is not None:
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
    emptied = (
        rest and append is None and put is None and isinstance(node.value, dict) and len(node.value) == 1
    )
    if is_block and rest and isinstance(node.value, dict) and not emptied:
        _edit(lines, node, first + 1, last, rest, append, put)
    elif is_block and not rest and append is not None and isinstance(node.value, list):
        lines.insert(last, dump([append], _indent(inside)))
    else:
        value = _changed(_data(node), rest, append, put)
        comments = [" " * indent + f"{comment}\n" for comment in _comments("".join(lines[first:last]))]
        lines[first:last] = comments + ([] if value in (None, {}) else [dump({key: value}, indent)])


def _comments(text: str) -> list[str]:
    scalars = (token for token in yaml.scan(text, yaml.SafeLoader) if isinstance(token, yaml.ScalarToken))
    for token in reversed(list(scalars)):
        assert token.start_mark and token.end_mark
        text = text[: token.start_mark.index] + text[token.end_mark.index :]
    return re.findall("#.*", text)


def _changed(value: Any, keys: Sequence[str], append: object, put: object) -> Any:
    if keys:
        entries = dict(value or {})
        entries[keys[0]] = _changed(entries.get(keys[0]), keys[1:], append, put)
        return {key: item for key, item in entries.items() if item is not None} or None
    if append is None:
        return put
    return [*(value if isinstance(value, list) else [] if value is None else [value]), append]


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
