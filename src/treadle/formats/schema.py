"""Reading YAML nodes into typed records, and reporting every problem with its line.

A format declares its keys as a `Struct`, and this module does the rest:

- `tuple[X, ...]` is a list or one entry, and `Annotated[tuple[X, ...], From(list[X])]` only a list.
- A union is told apart by shape: text, list or mapping.
- `Annotated[T, From(S, convert)]` reads an `S`, and converts it. A `ValueError` is a problem.
- A Struct may have `short` (the field that a bare string fills), `aliases` and `tolerant`
  (unknown keys pass, with a warning if they look misspelt).
- Its `finding` is the kind that its problems have in a lint.
"""

import types
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import filterfalse
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from msgspec import Struct
from msgspec.structs import fields, replace

from treadle.plan.errors import Problem, suggest
from treadle.plan.nodes import Node

S = TypeVar("S", bound=Struct)
T = TypeVar("T")
TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class From(Struct, frozen=True):
    source: Any
    convert: Callable[[Any], Any] = tuple


class Custom(Struct, frozen=True):
    """Marks a type that a function reads from its node."""

    read: "Callable[[Reader, Node, str], Any]"


class Invalid(Exception):
    """The value is of no use. Its problem has been reported."""


def unless_invalid(read: Callable[..., T], *arguments: object) -> T | None:
    try:
        return read(*arguments)
    except Invalid:
        return None


class Reader(Struct, eq=False):
    """Reads the nodes of one file, adding to lists that several files share."""

    file: str | None
    problems: list[Problem]
    warnings: list[Problem]

    def problem(self, line: int, cause: str, hint: str | None = None, kind: str | None = None) -> Invalid:
        self.problems.append(Problem(cause, hint, self.file, line or None, kind))
        return Invalid()

    def warn(self, line: int, cause: str, hint: str | None = None) -> None:
        self.warnings.append(Problem(cause, hint, self.file, line or None))

    def over(self, base: S, node: Node | None, name: str = "the file") -> S:
        """`base`, with the keys that `node` sets. Mappings merge, and a bad value is left out."""
        if node is None or node.value is None:
            return base
        return unless_invalid(_reading(type(base)), self, node, name, base) or base

    def read(self, node: Node, kind: Any, name: str) -> Any:
        """Raises `Invalid`."""
        return _reading(kind)(self, node, name, None)


@cache
def keys_of(kind: type[Struct]) -> dict[str, Any]:
    """Each key, with its type."""
    hints: dict[str, Any] = {}
    for ancestor in reversed(kind.__mro__):
        hints |= getattr(ancestor, "__annotations__", {})
    return dict(zip(kind.__struct_encode_fields__, map(hints.get, kind.__struct_fields__), strict=True))


def only(node: Node | None, kind: type[Struct]) -> Node:
    """The part of a mapping that `kind` has keys for."""
    keys = keys_of(kind)
    return Node({k: item for k, item in node.entries.items() if k in keys}, node.line) if node else Node({})


def looks_misspelt(word: str, keys: Iterable[str]) -> bool:
    import difflib

    return bool(difflib.get_close_matches(word.lower(), keys, cutoff=0.8))


#: It is given a node, what to call it in a message, and the value that a mapping is merged over.
_Read = Callable[[Reader, Node, str, Any], Any]


@cache
def _reading(kind: Any) -> _Read:
    """How a type is read. It is worked out once, since a plan may have thousands of files."""
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated and isinstance(args[1], Custom):
        return lambda reader, node, name, _: args[1].read(reader, node, name)
    if origin is Annotated:
        return _converted(_reading(args[1].source), args[1].convert)
    if origin in (Union, types.UnionType):
        return _either([option for option in args if option is not type(None)])
    if origin in (tuple, list):
        return _list(_reading(args[0]), or_one=origin is tuple)
    if origin is dict:
        return _mapping(*map(_reading, args))
    if kind is Any:
        return lambda _reader, node, _name, _base: node.plain()
    if _shape(kind) is dict:
        return _Record(kind).read
    return {str: _text, bool: _truth, int: _number}.get(kind) or partial(_choice, args)


def _text(reader: Reader, node: Node, name: str, _: object = None) -> str:
    if not isinstance(text := node.value, str):
        hint = None if text is None else "put quotes around text that holds ': ', or starts with { or ["
        raise _wrong(reader, node, name, "a single value", hint)
    if "\0" in text:
        raise reader.problem(node.line, f"{name} holds a NUL character")
    return text


def _truth(reader: Reader, node: Node, name: str, _: object) -> bool:
    if (word := _text(reader, node, name).lower()) not in TRUTHS:
        raise _wrong(reader, node, name, "true or false")
    return TRUTHS[word]


def _number(reader: Reader, node: Node, name: str, _: object) -> int:
    if not ((text := _text(reader, node, name)).isascii() and text.isdigit() and len(text) < 19):
        raise _wrong(reader, node, name, "a whole number, 0 or more")
    return int(text)


def _choice(choices: tuple[str, ...], reader: Reader, node: Node, name: str, _: object) -> str:
    if (text := _text(reader, node, name)) not in choices:
        raise reader.problem(node.line, f"{name} cannot be {text!r}", suggest(text, choices))
    return text


def _converted(source: _Read, convert: Callable[[Any], Any]) -> _Read:
    def read(reader: Reader, node: Node, name: str, base: Any) -> Any:
        value = source(reader, node, name, base)
        try:
            return convert(value)
        except ValueError as error:
            raise _refused(reader, node, name, error) from None

    return read


def _either(options: list[Any]) -> _Read:
    first = _reading(options[0])
    if len(options) == 1:
        return first
    shapes = {_shape(option): _reading(option) for option in reversed(options)}
    return lambda reader, node, name, base: shapes.get(type(node.value), first)(reader, node, name, base)


def _list(read_item: _Read, or_one: bool) -> _Read:
    def read(reader: Reader, node: Node, name: str, _: object) -> tuple[Any, ...]:
        if not or_one and isinstance(node.value, (str, dict)):
            hint = f"write it as [{node.value}]" if isinstance(node.value, str) else None
            raise _wrong(reader, node, name, "a list", hint)
        values, items = [], node.items
        for item in items:
            try:
                values.append(read_item(reader, item, name, None))
            except Invalid:  # one bad item must not hide the next
                continue
        if len(values) < len(items):
            raise Invalid
        return tuple(values)

    return read


def _mapping(read_key: _Read, read_item: _Read) -> _Read:
    def read(reader: Reader, node: Node, name: str, base: dict[str, Any] | None) -> dict[str, Any]:
        if not isinstance(node.value, dict):
            raise _wrong(reader, node, name, "a mapping")
        pairs = []
        for text, item in node.value.items():
            with suppress(Invalid):
                key = read_key(reader, Node(text, item.line), f"a key of {name}", None)
                pairs.append((key, read_item(reader, item, repr(text), None)))
        if len(pairs) < len(node.value):
            raise Invalid
        return (base or {}) | dict(pairs)

    return read


class _Record:
    """Reads one kind of Struct."""

    def __init__(self, kind: Any) -> None:
        self._kind, self._types = kind, keys_of(kind)
        self._aliases: dict[str, str] = getattr(kind, "aliases", {})
        self._short: str | None = getattr(kind, "short", None)
        #: For each spelling that has been met: its field, its name, its reading, and whether it may be empty.
        self._met: dict[str, tuple[str, str, _Read, bool]] = {}

    def read(self, reader: Reader, node: Node, name: str, base: Struct | None) -> Any:
        known = len(reader.problems)
        try:
            values = self._values(reader, node, name, base)
            if base is not None:
                return replace(base, **values)
            if len(reader.problems) > known:
                raise Invalid
            if missing := [*filterfalse(values.__contains__, self._required)]:
                raise reader.problem(node.line, f"{name} needs {' and '.join(map(repr, missing))}")
            return self._kind(**values)
        except ValueError as error:  # from its `__post_init__`
            raise _refused(reader, node, name, error) from None
        finally:
            if len(reader.problems) > known and (kind := getattr(self._kind, "finding", None)):
                reader.problems[known:] = [p._replace(kind=p.kind or kind) for p in reader.problems[known:]]

    @cached_property
    def _required(self) -> list[str]:
        return [field.name for field in fields(self._kind) if field.required]

    def _values(self, reader: Reader, node: Node, name: str, base: Struct | None) -> dict[str, Any]:
        entries = {self._short: node} if self._short and isinstance(node.value, str) else node.value
        if not isinstance(entries, dict):
            hint = "a key's colon needs a space after it" if entries and ":" in entries else None
            raise _wrong(reader, node, name, "a mapping of keys to values", hint)
        values = {}
        for spelt, item in entries.items():
            if spelt in self._aliases and (key := self._aliases[spelt]) in entries:
                reader.problem(item.line, f"{spelt!r} is another spelling of {key!r}", "keep one of them")
            elif known := self._met.get(spelt) or self._meet(spelt):
                field, label, read, may_be_empty = known
                if item.value is None and not may_be_empty:
                    continue
                try:
                    old = base and getattr(base, field)
                    values[field] = read(reader, item, name if item is node else label, old)
                except Invalid:
                    continue
            elif not getattr(self._kind, "tolerant", False):
                reader.problem(item.line, f"unknown key {spelt!r}", suggest(spelt, self._types))
            elif looks_misspelt(spelt, self._types.keys() - entries.keys()):
                reader.warn(item.line, f"unknown key {spelt!r} is ignored", suggest(spelt, self._types))
        return values

    def _meet(self, spelt: str) -> tuple[str, str, _Read, bool] | None:
        if (key := self._aliases.get(spelt, spelt)) not in self._types:
            return None
        field, kind = self._kind.__struct_fields__[list(self._types).index(key)], self._types[key]
        self._met[spelt] = field, repr(spelt), _reading(kind), _shape(kind) is list or kind is Any
        return self._met[spelt]


def _refused(reader: Reader, node: Node, name: str, error: ValueError) -> Invalid:
    return reader.problem(node.line, f"{name}: {error.args[0]}", *error.args[1:2])


def _wrong(reader: Reader, node: Node, name: str, wanted: str, hint: str | None = None) -> Invalid:
    shapes = {list: "a list", dict: "a mapping", type(None): "empty"}
    found = shapes.get(type(node.value)) or repr(node.value)[:60]
    return reader.problem(node.line, f"{name} must be {wanted}, not {found}", hint)


def _shape(kind: Any) -> type:
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _shape(args[1].source) if isinstance(args[1], From) else list
    if origin in (Union, types.UnionType):
        return _shape(args[0])
    if origin in (tuple, list):
        return list
    return dict if origin is dict or (isinstance(kind, type) and issubclass(kind, Struct)) else str
