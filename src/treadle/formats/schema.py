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
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import replace

from treadle.plan.errors import Problem, suggest
from treadle.plan.nodes import Node

S = TypeVar("S", bound=Struct)
TRUTHS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


class From(NamedTuple):
    source: Any
    convert: Callable[[Any], Any] = tuple


class Custom(NamedTuple):
    """Marks a type that a function reads from its node."""

    read: "Callable[[Reader, Node, str], Any]"


class Invalid(Exception):
    """The value is of no use. Its problem has been reported."""


class Reader:
    """Reads the nodes of one file, adding to lists that several files share."""

    def __init__(self, file: str | None, problems: list[Problem], warnings: list[Problem]) -> None:
        self.file = file
        self.problems = problems
        self.warnings = warnings

    def problem(self, line: int, cause: str, hint: str | None = None, kind: str | None = None) -> Invalid:
        self.problems.append(Problem(cause, hint, self.file, line or None, kind))
        return Invalid()

    def warn(self, line: int, cause: str, hint: str | None = None) -> None:
        self.warnings.append(Problem(cause, hint, self.file, line or None))

    def over(self, base: S, node: Node | None, name: str = "the file") -> S:
        """`base`, with the keys that `node` sets. Mappings merge, and a bad value is left out."""
        with suppress(Invalid):
            if node is not None and node.value is not None:
                return cast(S, self.read(node, type(base), name, base))
        return base

    def read(self, node: Node, kind: Any, name: str, base: Any = None) -> Any:
        return _reading(kind)(self, node, name, base)

    def _scalar(self, node: Node, kind: Any, name: str) -> Any:
        text = node.value
        if not isinstance(text, str):
            hint = (
                "put quotes around text that holds ': ', or starts with { or [" if text is not None else None
            )
            raise self._wrong(node, name, "a single value", hint)
        if "\0" in text:
            raise self.problem(node.line, f"{name} holds a NUL character")
        if kind is bool:
            if text.lower() not in TRUTHS:
                raise self._wrong(node, name, "true or false")
            return TRUTHS[text.lower()]
        if kind is int:
            if not (text.isascii() and text.isdigit() and len(text) < 19):
                raise self._wrong(node, name, "a whole number, 0 or more")
            return int(text)
        if kind is not str and text not in get_args(kind):
            raise self.problem(node.line, f"{name} cannot be {text!r}", suggest(text, get_args(kind)))
        return text

    def _list(self, node: Node, read: "_Read", name: str, or_one: bool) -> tuple[Any, ...]:
        if node.value is None:
            return ()
        if not isinstance(node.value, list) and not or_one:
            hint = f"write it as [{node.value}]" if isinstance(node.value, str) else None
            raise self._wrong(node, name, "a list", hint)
        items = node.value if isinstance(node.value, list) else [node]
        return tuple(self._all(lambda item: read(self, item, name, None), items))

    def _dict(self, node: Node, kinds: tuple[Any, ...], name: str, base: Any) -> dict[str, Any]:
        if not isinstance(node.value, dict):
            raise self._wrong(node, name, "a mapping")

        def entry(pair: tuple[str, Node]) -> tuple[str, Any]:
            key, item = pair
            return self.read(Node(key, item.line), kinds[0], f"a key of {name}"), self.read(
                item, kinds[1], repr(key)
            )

        return {**(base or {}), **dict(self._all(entry, list(node.value.items())))}

    def _record(self, node: Node, kind: Any, name: str, base: Struct | None) -> Struct:
        known = len(self.problems)
        try:
            return self._struct(node, kind, name, base)
        finally:
            if len(self.problems) > known and hasattr(kind, "finding"):
                self.problems[known:] = [
                    p._replace(kind=p.kind or kind.finding) for p in self.problems[known:]
                ]

    def _struct(self, node: Node, kind: type[Struct], name: str, base: Struct | None) -> Struct:
        fields, required = _fields(kind)
        entries = node.value
        if isinstance(entries, str) and hasattr(kind, "short"):
            entries = {kind.short: node}
        if not isinstance(entries, dict):
            hint = (
                "a key's colon needs a space after it"
                if isinstance(entries, str) and ":" in entries
                else None
            )
            raise self._wrong(node, name, "a mapping of keys to values", hint)
        known = len(self.problems)
        values = {}
        aliases = getattr(kind, "aliases", {})
        for spelt, item in entries.items():
            key = aliases.get(spelt, spelt)
            if key != spelt and key in entries:
                self.problem(item.line, f"{spelt!r} is another spelling of {key!r}", "keep one of them")
            elif key in fields:
                field, field_kind, read = fields[key]
                if item.value is not None or _shape(field_kind) is list or field_kind is Any:
                    label = name if item is node else repr(spelt)
                    try:
                        values[field] = read(self, item, label, getattr(base, field, None))
                    except Invalid:
                        continue
            elif not getattr(kind, "tolerant", False):
                self.problem(item.line, f"unknown key {spelt!r}", suggest(spelt, fields))
            elif looks_misspelt(spelt, fields.keys() - entries.keys()):
                self.warn(item.line, f"unknown key {spelt!r} is ignored", suggest(spelt, fields))
        if base is not None:
            return self._checked(node, name, lambda given: replace(base, **given), values)
        if len(self.problems) > known:
            raise Invalid
        if missing := [key for key in required if key not in values]:
            raise self.problem(node.line, f"{name} needs {' and '.join(map(repr, missing))}")
        return self._checked(node, name, lambda given: kind(**given), values)

    def _all(self, read: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        """Read every item, so that one bad item does not hide the next."""
        values = []
        for item in items:
            with suppress(Invalid):
                values.append(read(item))
        if len(values) < len(items):
            raise Invalid
        return values

    def _checked(self, node: Node, name: str, convert: Callable[[Any], S], value: Any) -> S:
        try:
            return convert(value)
        except ValueError as error:
            raise self.problem(node.line, f"{name}: {error.args[0]}", *error.args[1:2]) from None

    def _wrong(self, node: Node, name: str, wanted: str, hint: str | None = None) -> Invalid:
        shapes = {list: "a list", dict: "a mapping", type(None): "empty"}
        found = shapes.get(type(node.value)) or repr(node.value)[:60]
        return self.problem(node.line, f"{name} must be {wanted}, not {found}", hint)


_Read = Callable[[Reader, Node, str, Any], Any]


@cache
def _reading(kind: Any) -> _Read:
    """How a type is read. It is worked out once, since a plan may have thousands of files."""
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated and isinstance(args[1], Custom):
        return lambda reader, node, name, _: args[1].read(reader, node, name)
    if origin is Annotated:
        source, convert = _reading(args[1].source), args[1].convert
        return lambda reader, node, name, base: reader._checked(
            node, name, convert, source(reader, node, name, base)
        )
    if origin in (Union, types.UnionType):
        options = [option for option in args if option is not type(None)]
        first = _reading(options[0])
        shapes = {_shape(option): _reading(option) for option in reversed(options)}
        return lambda reader, node, name, base: shapes.get(type(node.value), first)(reader, node, name, base)
    if origin in (tuple, list):
        item = _reading(args[0])
        return lambda reader, node, name, _: reader._list(node, item, name, or_one=origin is tuple)
    if origin is dict:
        return lambda reader, node, name, base: reader._dict(node, args, name, base)
    if kind is Any:
        return lambda _reader, node, _name, _base: node.plain()
    if _shape(kind) is dict:
        return lambda reader, node, name, base: reader._record(node, kind, name, base)
    return lambda reader, node, name, _: reader._scalar(node, kind, name)


@cache
def _fields(kind: type[Struct]) -> tuple[dict[str, tuple[str, Any, _Read]], list[str]]:
    """Each key's field, type and way of reading, and the fields that have no default."""
    import msgspec.structs

    hints = get_type_hints(kind, include_extras=True)
    infos = msgspec.structs.fields(kind)
    fields = {info.encode_name: (info.name, hints[info.name], _reading(hints[info.name])) for info in infos}
    return fields, [info.name for info in infos if info.required]


def looks_misspelt(word: str, keys: Iterable[str]) -> bool:
    import difflib

    return bool(difflib.get_close_matches(word.lower(), keys, cutoff=0.8))


@cache
def keys_of(kind: type[Struct]) -> dict[str, Any]:
    return {key: field_kind for key, (_, field_kind, _) in _fields(kind)[0].items()}


def _shape(kind: Any) -> type:
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _shape(args[1].source) if isinstance(args[1], From) else list
    if origin in (Union, types.UnionType):
        return _shape(args[0])
    if origin in (tuple, list):
        return list
    return dict if origin is dict or (isinstance(kind, type) and issubclass(kind, Struct)) else str
