"""The `json` and `yaml` clauses."""

import json
from collections.abc import Iterator

from treadle.plan import clauses
from treadle.plan.nodes import BadYaml, parse

_MISSING = object()


def judge(clause: clauses.Json, text: str) -> str | None:
    """Why the clause fails, or `None`."""
    try:
        data = _yaml(text) if isinstance(clause, clauses.Yaml) else json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError, BadYaml) as error:
        return f"it does not parse: {error}"
    return "\n".join(_flaws(clause, data)) or None


def _refuse(constant: str) -> object:
    raise ValueError(f"JSON has no {constant}")


def _yaml(text: str) -> object:
    documents = parse(text, aliases=True, foreign=True)
    return documents[0].plain() if documents else None


def _flaws(clause: clauses.Json, data: object) -> Iterator[str]:
    root = "map" if isinstance(data, dict) else "list" if isinstance(data, list) else "scalar"
    if clause.root not in (None, root):
        yield f"its root is a {root}, not a {clause.root}"
    for path in clause.required_paths:
        if _at(data, path) is _MISSING:
            yield f"{path!r} is missing"
    for path in clause.non_empty_paths:
        if _at(data, path) in (_MISSING, None, "", [], {}):
            yield f"{path!r} is missing or empty"
    for path, keys in (clause.array_items_require or {}).items():
        if not isinstance(items := _at(data, path), list):
            yield f"{path!r} is not an array"
            continue
        for number, item in enumerate(items):
            if lacking := [key for key in keys if not isinstance(item, dict) or key not in item]:
                yield f"item {number} of {path!r} lacks {', '.join(lacking)}"
    for rule in clause.array_none_match:
        items = _at(data, rule.path)
        for number, item in enumerate(items if isinstance(items, list) else []):
            value = _at(item, rule.field)
            if value == rule.equals and isinstance(value, bool) == isinstance(rule.equals, bool):
                yield f"item {number} of {rule.path!r} has {rule.field} = {json.dumps(value)}"


def _at(data: object, path: str) -> object:
    for key in path.split(".") if path else ():
        data = data.get(key, _MISSING) if isinstance(data, dict) else _MISSING
    return data
