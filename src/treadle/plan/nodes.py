"""YAML as a tree of nodes that know their lines.

Scalars stay text until a reader says what it expects, so `01`, `no` and `1.10` survive. The tree is
built from parser events, so that depth and size are refused before they hurt.
"""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from yaml._yaml import CParser
from yaml.error import MarkedYAMLError
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    NodeEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)
from yaml.reader import ReaderError

MAX_DEPTH = 64
MAX_NODES = 100_000
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))


class BadYaml(Exception):
    def __init__(self, cause: str, line: int, hint: str | None = None) -> None:
        super().__init__(f"line {line}: {cause}")
        self.cause, self.line, self.hint = cause, line, hint


class Node(Struct, eq=False, gc=False):  # an alias names only a finished node, so there are no cycles
    value: "str | list[Node] | dict[str, Node] | None"
    #: For the value of a key, the key's line.
    line: int = 0
    #: A scalar without quotes, which may be a number or a truth value.
    bare: bool = True

    @classmethod
    def of(cls, value: object) -> "Node":
        """A Python value as a node, so that flags and API arguments are read like a file."""
        if isinstance(value, Node):
            return value
        if isinstance(value, Mapping):
            return cls({str(key): cls.of(item) for key, item in value.items()})
        if isinstance(value, list | tuple):
            return cls([cls.of(item) for item in value])
        return cls(None if value is None else str(value).lower() if isinstance(value, bool) else str(value))

    @property
    def entries(self) -> "dict[str, Node]":
        """Of a mapping. Anything else has none."""
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> "list[Node]":
        """Of a list. Anything else but an empty value stands for a list of one."""
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self]

    def get(self, key: str) -> "Node | None":
        return self.value.get(key) if isinstance(self.value, dict) else None

    def under(self, key: str) -> "dict[str, Node]":
        """The entries of the mapping at a key."""
        return child.entries if (child := self.get(key)) else {}

    def line_of(self, *keys: str) -> int:
        """The line of a nested key, or of as much of the way there as exists."""
        child = self.get(keys[0]) if keys else None
        return child.line_of(*keys[1:]) if child else self.line

    def plain(self) -> object:
        """Python data, by the rules of YAML 1.2."""
        value = self.value
        if isinstance(value, dict):
            return {key: item.plain() for key, item in value.items()}
        if isinstance(value, list):
            return [item.plain() for item in value]
        if value is None or not self.bare:
            return value
        if value in ("true", "True", "TRUE", "false", "False", "FALSE"):
            return value[0] in "tT"
        if re.fullmatch(r"[-+]?[0-9]{1,100}", value):
            return int(value)
        return (
            float(value)
            if re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", value)
            else value
        )


def parse(text: str, *, aliases: bool, first_line: int = 1, foreign: bool = False) -> list[Node]:
    """The documents in a text. A `foreign` one is not a plan: it may be large, with any tag or key."""
    try:
        return _Builder(text, aliases, first_line, foreign).documents()
    except MarkedYAMLError as error:
        raise _explain(error, text, first_line) from None
    except ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise BadYaml(f"bad YAML: {str(error).splitlines()[0]}", line) from None


class _Builder:
    """Each method is given a node's first event, and the number of lists and mappings around it."""

    def __init__(self, text: str, aliases: bool, first_line: int, foreign: bool) -> None:
        self._next = CParser(text).get_event
        self._aliases, self._first_line, self._foreign = aliases, first_line, foreign
        #: How many more nodes there may be.
        self._room = self._limit = MAX_NODES * (100 if foreign else 1)
        #: The greatest depth since the last anchor.
        self._deepest = 0
        #: Each with the number of its nodes, and of its levels.
        self._anchors: dict[str, tuple[Node, int, int]] = {}

    def documents(self) -> list[Node]:
        documents = []
        while event := self._next():
            if isinstance(event, NodeEvent):
                documents.append(self._node(event, 0))
        return documents

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + self._first_line
        if event.anchor:
            return self._anchored(event, line, depth)
        self._room -= 1
        if self._room < 0:
            raise self._too_many(line)
        if type(event) is ScalarEvent:
            if event.tag and event.tag.startswith("!") and not self._foreign:
                raise BadYaml(
                    "YAML drops the ! at the start of this value", line, "put quotes around the value"
                )
            if event.style:
                return Node(event.value, line, False)
            return Node(None if event.value in _NULLS else event.value, line, not event.tag)
        if depth >= self._deepest:
            self._reach(depth + 1, line)
        if type(event) is not SequenceStartEvent:
            return Node(self._entries(depth + 1), line)
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._node(event, depth + 1))
        return Node(items, line)

    def _entries(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merges: list[Node] = []
        while type(event := self._next()) is not MappingEndEvent:
            key, item = self._node(event, depth), self._node(self._next(), depth)
            name = event.value if type(event) is ScalarEvent else self._as_key(key)
            if name == "<<" and key.bare:
                merges += item.value if isinstance(item.value, list) else [item]
            elif name in entries:
                raise BadYaml(f"duplicate key {name!r}, first on line {entries[name].line}", key.line)
            else:
                item.line = key.line
                entries[name] = item
        for merged in merges:
            if not isinstance(merged.value, dict):
                raise BadYaml("only a mapping can be merged with <<", merged.line)
            entries = merged.value | entries
        return entries

    def _as_key(self, key: Node) -> str:
        if isinstance(key.value, str):
            return key.value
        if not self._foreign:
            raise BadYaml("a key must be text", key.line, "put quotes around a value that starts with { or [")
        return str(key.plain())

    def _anchored(self, event: Any, line: int, depth: int) -> Node:
        """An alias, or a node with an anchor."""
        if not self._aliases:
            hint = "quote a value that starts with * or &"
            raise BadYaml("anchors and aliases are not allowed here", line, hint)
        name, event.anchor = event.anchor, None
        if type(event) is not AliasEvent:
            room, deepest, self._deepest = self._room, self._deepest, depth
            node = self._node(event, depth)
            self._anchors[name] = node, room - self._room, self._deepest - depth
            self._reach(deepest, line)
            return node
        if name not in self._anchors:
            raise BadYaml(f"*{name} names no finished anchor", line, "quote a value that starts with *")
        node, size, levels = self._anchors[name]
        self._room -= size
        if self._room < 0:
            raise self._too_many(line)
        self._reach(depth + levels, line)
        return Node(node.value, line, node.bare)

    def _reach(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise BadYaml(_TOO_DEEP, line)
        if depth > self._deepest:
            self._deepest = depth

    def _too_many(self, line: int) -> BadYaml:
        return BadYaml(f"more than {self._limit:,} YAML nodes, counting what aliases repeat", line)


def _explain(error: MarkedYAMLError, text: str, first_line: int) -> BadYaml:
    lines = text.splitlines() or [""]
    # An unclosed quote or bracket is noticed far from where it was opened.
    unclosed = error.context_mark and re.search("flow|quoted|simple key", error.context or "")
    mark = error.context_mark if unclosed else error.problem_mark
    index = min(mark.line if mark else 0, len(lines) - 1)
    if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, and may meet its own limit first
        return BadYaml(_TOO_DEEP, index + first_line)
    hint = "put quotes around a value that holds ': ' or ' #', or starts with one of * [ { ! @ ` %"
    # A key that is not followed by a real space is noticed only on the next line.
    for at in range(max(index - 1, 0), index + 1):
        found = re.match(r" *[\w-]+:(\S|\xa0)", lines[at])
        if found and re.search("mapping values|expected ':'", error.problem or ""):
            odd = ", not a no-break space" if found[1] == "\xa0" else ""
            return BadYaml(f"bad YAML: a key's colon needs a space after it{odd}", at + first_line)
    if lines[index].startswith("```"):
        hint = "remove the lines of backticks around it"
    elif "\t" in lines[index]:
        hint = "indent with spaces: YAML does not allow tabs"
    return BadYaml(f"bad YAML: {error.problem} {error.context or ''}".rstrip(), index + first_line, hint)
