"""Expanding definitions, recipes, includes and prompts, until only primitive stages are left."""

from pathlib import Path
from typing import NamedTuple

from treadle.formats.files import MAX_STEPS
from treadle.formats.pipelines.keys import Contract, PipelineKeys, StageKeys, read_top, warn_of_others
from treadle.formats.pipelines.parameters import Parameters
from treadle.formats.pipelines.shelf import BUNDLED, Shelf, overlay, pipelines
from treadle.formats.schema import Reader, keys_of, only, unless_invalid
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.naming import unbundled
from treadle.plan.nodes import MAX_DEPTH, Node

_PRIMITIVES = ("agent", "exec", "sequence", "loop", "parallel")
#: A file's own definition of one of these wins.
_ADDED = ("approval", "child")
_NEWER_KEYS = {"interpolation", "bind", "bootstrap", "stop_when_exists"}
_READS, _WRITES = ("in", "interpolation"), ("out", "bind")


class Origin(NamedTuple):
    """The file whose prompts and definitions a stage sees."""

    path: Path
    reader: Reader
    node: Node
    keys: PipelineKeys
    newer: bool


class Expanded(NamedTuple):
    type: str
    node: Node
    origin: Origin
    #: Each part ends in a newline, so that it is taken for inline text if it is looked up again.
    prompt: list[str]
    body: "list[Expanded]"
    #: What it is called if it has no `name`.
    label: str

    def given(self, keys: dict[str, Node]) -> "Expanded":
        """With these keys over its own. Mappings merge."""
        merged = {
            key: Node(self.node.under(key) | item.value, item.line) if isinstance(item.value, dict) else item
            for key, item in keys.items()
        }
        return self._replace(node=Node(self.node.entries | merged, self.node.line))


class Expander:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self._count = 0

    def open(self, path: Path) -> Origin:
        node, reader = self.shelf.mapping(path), self.shelf.reader(path)
        return Origin(path, reader, node, read_top(reader, node), _is_newer(node))

    def stages(self, node: Node | None, origin: Origin, trail: tuple[str, ...] = ()) -> list[Expanded]:
        """`trail` has the files and definitions that are being expanded."""
        return [one for group in self._groups(node, origin, trail) for one in group]

    def _groups(self, node: Node | None, origin: Origin, trail: tuple[str, ...]) -> list[list[Expanded]]:
        if node and node.value is not None and not isinstance(node.value, list):
            origin.reader.problem(node.line, "stages are a list", "put a dash before each")
            return []
        return [unless_invalid(self._stage, item, origin, trail) or [] for item in node.items] if node else []

    def _stage(self, node: Node, origin: Origin, trail: tuple[str, ...]) -> list[Expanded]:
        reader = origin.reader
        self._count += 1
        if self._count > MAX_STEPS or len(trail) > MAX_DEPTH:
            limit = f"{MAX_STEPS:,} stages" if self._count > MAX_STEPS else f"{MAX_DEPTH} levels of nesting"
            raise Refused(Problem(f"the pipeline is over the limit of {limit}", None, reader.file, node.line))
        if not node.entries:
            raise reader.problem(node.line, "a stage must be a mapping", "write it as {type: NAME}")
        warn_of_others(reader, node, StageKeys, Contract)
        keys = reader.over(StageKeys(), only(node, StageKeys), "a stage")
        if keys.include:
            _warn_ignored(reader, node, {"include"}, "an include")
            return self._include(keys.include, node, origin, trail)
        kind = "parallel" if node.get("parallel") else keys.type or ""
        if not kind:
            raise reader.problem(node.line, "the stage has no 'type'", suggest("", (*_PRIMITIVES, *_ADDED)))
        prompt = self._prompt(keys.prompt, origin, node.line_of("prompt"))
        if kind in _PRIMITIVES or (kind in _ADDED and kind not in origin.keys.definitions):
            groups = self._groups(node.get("parallel") or node.get("body"), origin, (*trail, ""))
            if kind == "parallel":
                groups = [[_as_one(group, origin)] for group in groups if group]
            return [Expanded(kind, node, origin, prompt, [one for group in groups for one in group], kind)]
        if found := self._definition(kind, origin):
            return self._call(node, prompt, origin, kind, *found, trail)
        if self.shelf.pipeline(kind, origin.path.parent, self.shelf.root):
            _warn_ignored(reader, node, {"type", "name"}, "a pipeline")
            return self._include(kind, node, origin, trail)
        recipes = (path.stem for path in (BUNDLED / "recipes").iterdir())
        known = [*_PRIMITIVES, *_ADDED, *origin.keys.definitions, *recipes, *pipelines(self.shelf.root)]
        hint = suggest(unbundled(kind) or kind, known)
        raise reader.problem(node.line_of("type"), f"unknown stage type {kind!r}", hint)

    def _include(self, name: str, node: Node, origin: Origin, trail: tuple[str, ...]) -> list[Expanded]:
        if not (path := self.shelf.pipeline(name, origin.path.parent, self.shelf.root)):
            hint = suggest(name, pipelines(self.shelf.root))
            raise origin.reader.problem(node.line, f"there is no pipeline {name!r} to include", hint)
        if path == origin.path or str(path) in trail:
            bundled = self.shelf.pipeline(f"treadle:{name}")
            hint = f"for the bundled one, write treadle:{name}"
            raise origin.reader.problem(node.line, f"{name!r} includes itself", hint if bundled else None)
        inner = self.open(path)
        return self.stages(inner.node.get("stages"), inner, (*trail, str(origin.path)))

    def _definition(self, kind: str, origin: Origin) -> tuple[Node, Origin] | None:
        shelf, own = self.shelf, origin.node.under("stage-definitions").get(kind)
        if own and isinstance(own.value, dict):
            return own, origin
        name = str(own.value) if own else kind
        places = (origin.path.parent / name, overlay(shelf.root) / "stages" / f"{name}.yaml")
        if own and (path := shelf.first(*places)):
            node = shelf.mapping(path)
            return node, origin._replace(reader=shelf.reader(path), newer=origin.newer or _is_newer(node))
        if path := shelf.recipe(name):
            return shelf.mapping(path), Origin(path, shelf.reader(path), Node({}), PipelineKeys(), False)
        if own:
            raise origin.reader.problem(
                own.line, f"the definition {kind!r} names no file or recipe: {name!r}"
            )
        return None

    def _call(
        self,
        call: Node,
        prompt: list[str],
        caller: Origin,
        kind: str,
        definition: Node,
        origin: Origin,
        trail: tuple[str, ...],
    ) -> list[Expanded]:
        if (mark := f"{origin.path}:{kind}") in trail:
            raise caller.reader.problem(call.line, f"the definition {kind!r} calls itself")
        if own := next((key for key in _WRITES if definition.get(key)), None):
            hint = "put it where the definition is called"
            raise origin.reader.problem(definition.line_of(own), f"a definition may not have {own!r}", hint)
        heeded = {"type", "name", "timeout_seconds", *_READS, *_WRITES, *keys_of(Contract)}
        bundled = origin.path.is_relative_to(BUNDLED / "recipes")
        if definition.get("stages"):
            heeded |= {"client", "prompt", "options"}
            filled = _filled(call, prompt, caller, kind, definition, bundled)
            made = self.stages(filled, origin, (*trail, mark))
        else:
            made = self._stage(definition, origin, (*trail, mark))
            made[:1] = [one._replace(label=kind) for one in made[:1]]
        _warn_ignored(caller.reader, call, heeded, repr(kind))
        if not made:
            return []

        def of_call(*keys: str) -> dict[str, Node]:
            return {key: item for key in keys if key in heeded and (item := call.get(key))}

        if not bundled and of_call(*_WRITES) and any(made[-1].node.get(key) for key in _WRITES):
            raise caller.reader.problem(call.line, f"the last stage of {kind!r} has outputs of its own")
        made[0] = _at_end(made[0].given(of_call("name", "client", "timeout_seconds")), 0, of_call(*_READS))
        made[-1] = _at_end(made[-1], -1, of_call(*_WRITES))
        for_agents = of_call(*keys_of(Contract))
        if bundled:  # a recipe's agent is seldom its first stage
            model = call.under("options").get("model")
            for_agents |= of_call("client", *_READS) | ({"options": Node({"model": model})} if model else {})
        return [_for_agents(one, for_agents) for one in made]

    def _prompt(self, parts: tuple[str, ...], origin: Origin, line: int) -> list[str]:
        listed = (entry for part in parts for entry in origin.keys.prompts.get(part, (part,)))
        texts = [self._prompt_part(entry, origin, line).rstrip("\n") + "\n" for entry in listed]
        # A recipe may add the very part that its caller has given.
        return list(dict.fromkeys(texts)) if origin.path.is_relative_to(BUNDLED) else texts

    def _prompt_part(self, entry: str, origin: Origin, line: int) -> str:
        if "\n" in entry:
            return entry
        name = unbundled(entry)
        folder = BUNDLED / "prompts" if name else origin.path.parent / origin.keys.prompt_dir
        if not (path := self.shelf.first(folder / (name or entry))):
            known = [*origin.keys.prompts, *(str(p.relative_to(folder)) for p in folder.glob("*.md"))]
            hint = (
                "text needs a line break: write it after 'prompt: |'"
                if " " in entry
                else suggest(entry, known)
            )
            raise origin.reader.problem(line, f"there is no prompt file {entry!r}", hint)
        if not (text := self.shelf.text(path)).strip():
            raise origin.reader.problem(line, f"the prompt file {entry!r} is blank")
        return text


def _filled(
    call: Node, prompt: list[str], caller: Origin, kind: str, definition: Node, bundled: bool
) -> Node:
    """A definition's stages, with the call's parameters."""
    reader = caller.reader
    options = definition.under("newer-options") if caller.newer else {}
    options = options | {key: item for key, item in call.under("options").items() if item.value}
    needed = reader.read(
        definition.get("required-options") or Node(None), tuple[str, ...], "'required-options'"
    )
    lacking = [f"the option {name!r}" for name in needed if name not in options]
    asks = (flag := definition.get("required-prompt")) and reader.read(flag, bool, "'required-prompt'")
    if lacking := lacking + ["a prompt"] * bool(asks and not prompt):
        raise reader.problem(call.line, f"{kind!r} needs {' and '.join(lacking)}")
    parameters = Parameters(prompt, options)
    stages = parameters.fill(definition.entries["stages"])
    taken = [name.removeprefix("options.") for name in parameters.used if name.startswith("options.")]
    for name in options.keys() - {*taken, *["model"] * bundled}:
        reader.warn(options[name].line, f"{kind!r} ignores the option {name!r}", suggest(name, taken))
    for name in () if bundled else sorted(parameters.unfilled):
        reader.warn(call.line, f"{kind!r} is given no {{{{{name}}}}}, so that is left empty")
    if prompt and "prompt" not in parameters.used:
        reader.warn(call.line_of("prompt"), f"{kind!r} ignores the prompt, since it has no {{{{prompt}}}}")
    return stages


def _warn_ignored(reader: Reader, call: Node, heeded: set[str], what: str) -> None:
    for key, item in call.entries.items():
        if key not in heeded and (key in keys_of(StageKeys) or key in keys_of(Contract)):
            reader.warn(item.line, f"{key!r} is ignored beside {what}")


def _at_end(stage: Expanded, end: int, keys: dict[str, Node]) -> Expanded:
    """Give keys to the first or the last stage that runs anything."""
    if not stage.body:
        return stage.given(keys)
    body = list(stage.body)
    body[end] = _at_end(body[end], end, keys)
    return stage._replace(body=body)


def _for_agents(stage: Expanded, keys: dict[str, Node]) -> Expanded:
    body = [_for_agents(child, keys) for child in stage.body]
    return stage.given(keys) if stage.type == "agent" else stage._replace(body=body)


def _as_one(group: list[Expanded], origin: Origin) -> Expanded:
    """A parallel child that has expanded to several stages is a sequence."""
    if len(group) == 1:
        return group[0]
    kept = {key: item for key in ("name", "timeout_seconds") if (item := group[0].node.get(key))}
    return Expanded("sequence", Node(kept, group[0].node.line), origin, [], group, group[0].label)


def _is_newer(node: Node) -> bool:
    if isinstance(node.value, list):
        return any(map(_is_newer, node.value))
    inner = (item for key, item in node.entries.items() if key not in ("options", "prompts", "in", "out"))
    return not _NEWER_KEYS.isdisjoint(node.entries) or any(map(_is_newer, inner))
