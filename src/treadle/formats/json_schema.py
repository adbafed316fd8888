"""JSON Schemas for editors, made from the Structs that `schema.py` reads.

They are as lenient as that reader: a scalar is text until a key says otherwise, and an empty key is unset.
"""

import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Struct
from msgspec.structs import fields

from treadle.formats.front_matter import FrontMatter
from treadle.formats.pipelines.keys import Contract, Options, PipelineKeys, StageKeys
from treadle.formats.schema import TRUTHS, From, keys_of
from treadle.formats.settings import Config
from treadle.formats.verify import KINDS, Verify
from treadle.plan.clauses import Command

SCHEMAS: dict[str, type[Struct]] = {"front-matter": FrontMatter, "config": Config, "pipeline": PipelineKeys}

Schema = dict[str, Any]
_SCALARS: dict[object, Schema] = {
    str: {"type": ["string", "number", "boolean"]},
    int: {"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]+$"},
    bool: {"enum": [True, False, 1, 0, *TRUTHS]},
}


def json_schema(name: str) -> Schema:
    records: dict[type[Struct], Schema] = {}
    top = _record(SCHEMAS[name], records)
    if SCHEMAS[name] is PipelineKeys:
        top["properties"]["stages"] = _stages(records)
        top["patternProperties"] = {"^(x-|[._])": {}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"treadle {name}",
        **top,
        "definitions": {_name(kind): schema for kind, schema in records.items()},
    }


def _stages(records: dict[type[Struct], Schema]) -> Schema:
    """The loader reads a stage's keys in parts, and the stages inside it one by one."""
    stages = {"type": "array", "items": {"$ref": f"#/definitions/{_name(StageKeys)}"}}
    options = _record(Options, records) | {"additionalProperties": True}
    keys = _record(StageKeys, records)["properties"] | _record(Contract, records)["properties"]
    records[StageKeys] = _object(keys | {"body": stages, "parallel": stages, "options": options}, closed=True)
    return stages


def _schema(kind: Any, records: dict[type[Struct], Schema]) -> Schema:
    origin, args = get_origin(kind), get_args(kind)
    if kind == Verify:
        clauses = {
            key: _or_empty(_schema(types.GenericAlias(tuple, one), records)) for key, one in KINDS.items()
        }
        return {"anyOf": [_schema(tuple[Command, ...], records), _object(clauses, closed=True)]}
    if origin is Annotated:  # only its own function knows what a `Custom` type takes
        return _schema(args[1].source, records) if isinstance(args[1], From) else {}
    if origin in (Union, types.UnionType):
        return _any_of(*(_schema(option, records) for option in args if option is not type(None)))
    if origin in (tuple, list):
        item = _schema(args[0], records)
        return _any_of({"type": "array", "items": item}, *([item] if origin is tuple else []))
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(args[1], records)}
    if origin is Literal:
        return {"enum": list(args)}
    if not (isinstance(kind, type) and issubclass(kind, Struct)):
        return _SCALARS.get(kind, {})
    if kind not in records:
        records[kind] = {}  # it may hold itself
        records[kind] = _record(kind, records)
    return {"$ref": f"#/definitions/{_name(kind)}"}


def _record(kind: type[Struct], records: dict[type[Struct], Schema]) -> Schema:
    keys = {key: _schema(its, records) for key, its in keys_of(kind).items()}
    aliases: dict[str, str] = getattr(kind, "aliases", {})
    properties = {key: _or_empty(keys[aliases.get(key, key)]) for key in (*keys, *aliases)}
    for field in fields(kind):
        if type(field.default) in (str, bool, int) and "anyOf" not in keys[field.encode_name]:
            written_so = isinstance(field.default, str) or keys[field.encode_name] != _SCALARS[str]
            properties[field.encode_name] |= {"default": field.default} if written_so else {}
    schema = _object(properties, closed=not getattr(kind, "tolerant", False))
    required = [field.encode_name for field in fields(kind) if field.required]
    if required := [key for key in required if key not in aliases.values()]:
        schema["required"] = required
    return _any_of(schema, *([_SCALARS[str]] if hasattr(kind, "short") else []))


def _object(properties: Schema, closed: bool) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": not closed}


def _or_empty(schema: Schema) -> Schema:
    return _any_of(schema, {"type": "null"})


def _any_of(*options: Schema) -> Schema:
    flat = [one for option in options for one in option.get("anyOf", [option])]
    return {"anyOf": flat} if len(flat) > 1 else flat[0]


def _name(kind: type[Struct]) -> str:
    """Formats have Structs of the same name."""
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__.lstrip('_')}"
