"""YAML as a tree of nodes that know their lines.

Scalars stay text until a reader says what it expects, so `01`, `no` and `1.10` survive. The tree is
built from parser events, without recursion, so that depth and size are refused before they hurt.
"""

import re
from collections.abc import Mapping

import yaml
from yaml.reader import ReaderError

MAX_DEPTH = 64
MAX_NODES = 100_000
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class BadYaml(Exception):
    def __init__(self, cause: str, line: int, hint: str | None = None) -> None:
        super().__init__(f"line {line}: {cause}")
        self.cause, self.line, self.hint = cause, line, hint


class Node:
    __slots__ = ("bare", "depth", "line", "size", "value")

    def __init__(
        self, value: "str | list[Node] | dict[str, Node] | None", line: int = 0, bare: bool = True
    ) -> None:
        self.value = value
        #: For the value of a key, the key's line.
        self.line = line
        #: A scalar without quotes, which may be a number or a truth value.
        self.bare = bare
        self.size = self.depth = 1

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

    def get(self, key: str) -> "Node | None":
        return self.value.get(key) if isinstance(self.value, dict) else None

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


class _Open:
    """A list or a map that is being built."""

    __slots__ = ("anchor", "key", "merges", "node", "wants_key")

    def __init__(self, node: Node, anchor: str | None) -> None:
        self.node = self.key = node
        self.anchor = anchor
        self.wants_key = isinstance(node.value, dict)
        self.merges: list[Node] = []

    def add(self, child: Node) -> None:
        node, key, entries = self.node, self.key, self.node.value
        node.size += child.size
        if child.depth >= node.depth:
            node.depth = child.depth + 1
        if self.wants_key:
            self.key, self.wants_key = child, False
        elif isinstance(entries, list):
            entries.append(child)
        elif isinstance(entries, dict):
            self.wants_key = True
            if not isinstance(key.value, str):
                raise BadYaml(
                    "a key must be text", key.line, "put quotes around a value that starts with { or ["
                )
            if key.value == "<<" and key.bare:
                self.merges += child.value if isinstance(child.value, list) else [child]
            elif key.value in entries:
                raise BadYaml(
                    f"duplicate key {key.value!r}, first on line {entries[key.value].line}", key.line
                )
            else:
                child.line = key.line
                entries[key.value] = child

    def close(self) -> Node:
        for merged in self.merges:
            if not isinstance(merged.value, dict) or not isinstance(self.node.value, dict):
                raise BadYaml("only a mapping can be merged with <<", merged.line)
            self.node.value = {**merged.value, **self.node.value}
        return self.node


def parse(text: str, *, aliases: bool, first_line: int = 1, foreign: bool = False) -> list[Node]:
    """The documents in a text. A `foreign` one is not a plan: it may be large, with any tag or key."""
    max_nodes = MAX_NODES * (100 if foreign else 1)
    documents: list[Node] = []
    stack = [_Open(Node(documents), None)]
    anchors: dict[str, Node] = {}
    count = 0
    try:
        for event in iter(yaml.CSafeLoader(text).get_event, None):
            line = event.start_mark.line + first_line if event.start_mark else first_line
            anchor = getattr(event, "anchor", None)
            if anchor and not aliases:
                raise BadYaml(
                    "anchors and aliases are not allowed here", line, "quote a value that starts with * or &"
                )
            if isinstance(event, yaml.ScalarEvent):
                null = not event.style and event.value in {"", "~", "null", "Null", "NULL"}
                value = None if null and not stack[-1].wants_key else event.value
                node = Node(value, line, not event.style and not event.tag)
                if event.tag and event.tag.startswith("!") and not foreign:
                    raise BadYaml(
                        "YAML drops the ! at the start of this value", line, "put quotes around the value"
                    )
                count += 1
            elif isinstance(event, yaml.AliasEvent):
                if anchor not in anchors:
                    raise BadYaml(
                        f"*{anchor} names no finished anchor", line, "quote a value that starts with *"
                    )
                old = anchors[anchor]
                node, anchor = Node(old.value, line, old.bare), None
                node.size, node.depth = old.size, old.depth
                count += old.size
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append(
                    _Open(Node([] if isinstance(event, yaml.SequenceStartEvent) else {}, line), anchor)
                )
                count += 1
                if len(stack) - 1 > MAX_DEPTH:
                    raise BadYaml(_TOO_DEEP, line)
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor = stack[-1].anchor
                node = stack.pop().close()
            else:
                continue
            if count > max_nodes:
                raise BadYaml(f"more than {max_nodes:,} YAML nodes, counting what aliases repeat", line)
            if node.depth > MAX_DEPTH + 1:
                raise BadYaml(_TOO_DEEP, line)
            if anchor:
                anchors[anchor] = node
            if foreign and stack[-1].wants_key and not isinstance(node.value, str):
                node = Node(str(node.plain()), line)
            stack[-1].add(node)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text, first_line) from None
    except ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise BadYaml(f"bad YAML: {str(error).splitlines()[0]}", line) from None
    return documents


def _explain(error: yaml.MarkedYAMLError, text: str, first_line: int) -> BadYaml:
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
