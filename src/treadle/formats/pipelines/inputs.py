"""What a pipeline is started with, and the stages that take that in."""

import os
import re
from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

from treadle.formats.pipelines.expand import Expanded, Origin
from treadle.formats.pipelines.keys import PipelineKeys
from treadle.plan.errors import Problem, suggest
from treadle.plan.flow import Input
from treadle.plan.nodes import Node

#: gremlins' own. An input wins over a flag that only treadle has.
_LAUNCH_FLAGS = """list description gremlin-id parent print-id print-id-only wait base-ref client bypass
permissions-file telemetry pipeline help"""
_BIND = re.compile(r"\s*(?:gremlins|treadle):bind_artifact\((.*)\)\s*")
_FROM_ISSUE = """if [[ {given} =~ ^([[:alnum:]_.-]+/[[:alnum:]_.-]+)?#([0-9]+)$ ]]; then
"$TREADLE_PYTHON" -P -m treadle.recipes copy-issue {given} {to}
exit; fi
"""


class Declared(NamedTuple):
    required: bool = False
    default: str | None = None
    types: tuple[str, ...] = ("string",)


#: Any pipeline whose stages read one of these takes it.
USUAL = {"plan": Declared(types=("filepath", "string")), "instructions": Declared()}


def flag_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def declared(keys: PipelineKeys) -> dict[str, Declared]:
    found = {"spec": Declared(types=("filepath",))}
    for text in keys.inputs.reads.values():
        source, optional, default = text.partition("?")
        if (key := source.partition(".")[0]) not in ("base_sha", "base_ref", "spec") and "://" not in source:
            found[key] = Declared(not optional, default or None)
    sources = keys.inputs.sources | keys.bootstrap.source
    return found | {key: Declared(not one.optional, None, one.type) for key, one in sources.items()}


def resolve(
    origin: Origin, known: Mapping[str, Declared], given: Mapping[str, str]
) -> tuple[dict[str, Input], list[Problem]]:
    """The inputs, and what is wrong with those that were given."""
    keys = {flag_of(key): key for key in known}
    given = {keys.get(flag_of(key), key): value for key, value in given.items()}
    problems = [
        Problem(f"the pipeline has no input {flag_of(key)}", suggest(flag_of(key), keys))
        for key in given
        if key not in known
    ]
    for flag in keys.keys() & map(flag_of, _LAUNCH_FLAGS.split()):
        origin.reader.problem(0, f"the input {keys[flag]!r} clashes with the flag {flag}", "rename it")
    if (choice := origin.keys.inputs.one_of) and not any(given.get(key) for key in choice):
        problems.append(Problem(f"the pipeline needs {' or '.join(map(flag_of, choice))}"))
    found = {}
    for key, one in known.items():
        try:
            found[key] = _input(key, one, given.get(key, one.default))
        except ValueError as error:
            found[key] = _input(key, Declared(), None)
            problems.append(Problem(*error.args))
    return found, problems


def _input(key: str, one: Declared, value: str | None) -> Input:
    uri = f"file://session/{'spec.md' if key == 'spec' else f'inputs/{key}'}"
    if not value:
        if one.required:
            raise ValueError(f"the pipeline needs {flag_of(key)}")
        return Input(None, uri=uri)
    if key == "pr":
        if not (found := re.fullmatch(r"#?([0-9]+)|https?://\S+/pull/([0-9]+)([/#?]\S*)?", value)):
            raise ValueError(f"--pr is a pull request's number or URL, not {value!r}")
        return Input(value, uri=f"gh://pr/{int(found[1] or found[2])}")
    path = os.path.abspath(os.path.expanduser(value))
    if one.types[0] == "filepath" and os.path.isfile(path):
        return Input(path, True, uri)
    # Taken for text, a misspelt name would be all that the agent is told.
    if "string" not in one.types or ("filepath" in one.types and re.fullmatch(r"\S+\.(md|txt)", value)):
        raise ValueError(f"{flag_of(key)}: there is no file {value}")
    return Input(path if key == "plan" and os.path.isfile(path) else value, uri=uri)


def opening(origin: Origin, inputs: Mapping[str, Input]) -> list[Expanded]:
    """The commands that come before the file's own stages."""
    keys, line = origin.keys, origin.node.line_of("bootstrap", "launch_cmds")
    found: list[Node] = []
    if keys.inputs.options or keys.inputs.out:
        block = origin.node.under("inputs")
        kept = {key: block[key] for key in ("in", "out", "options") if key in block}
        found.append(Node(kept | {"name": Node("inputs")}, origin.node.line_of("inputs")))
    # They see what was typed: for a file, its path.
    given = {key: f"typed:{key}?" for key in keys.bootstrap.source}
    made: list[dict[str, object]] = []
    for binds, commands in groupby(keys.bootstrap.launch_cmds, lambda text: bool(_BIND.fullmatch(text))):
        if binds:
            made += filter(None, (_bind(text, inputs, origin, line) for text in commands))
        else:
            made.append({"in": given, "options": {"cmds": list(commands)}})
    made += [{"in": given, "out": keys.bootstrap.cli_out}] if keys.bootstrap.cli_out else []
    found += [Node(Node.of(one).value, line) for one in made]
    return [Expanded("exec", node, origin, [], [], "launch") for node in found]


def _bind(text: str, inputs: Mapping[str, Input], origin: Origin, line: int) -> dict[str, object] | None:
    arguments = [part.strip().strip("'\"") for part in _BIND.sub(r"\1", text).split(",")]
    if len(arguments) not in (2, 3):
        origin.reader.problem(line, f"{text!r} needs a URI and an input's name")
        return None
    key, bound, uri = arguments if len(arguments) == 3 else (arguments[1], arguments[0], arguments[0])
    if key not in inputs or not inputs[key].value:
        if key not in declared(origin.keys):
            origin.reader.problem(line, f"there is no input {key!r}", suggest(key, inputs))
        return None
    return {
        "in": {"given": f"typed:{key}"},
        "interpolation": {"from": inputs[key].uri},
        "bind": {"to": uri},
        "out": {bound: uri} if bound != uri else {},
        "options": {"cmds": [_FROM_ISSUE * (len(arguments) == 3) + "cp {from} {to}"]},
    }
