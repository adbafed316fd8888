"""The settings in force, each with its source."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from msgspec import to_builtins

from treadle import agents
from treadle.api import StrPath
from treadle.api.find import project_folder
from treadle.api.settings import sound_project
from treadle.formats import promptgrinder
from treadle.formats.schema import Reader
from treadle.formats.settings import Config, config_layers
from treadle.plan.nodes import Node

BUILT_IN = "built-in"


class Setting(NamedTuple):
    key: str
    #: As a config file would have it.
    value: object
    #: A file and its line, a variable, or `built-in`.
    source: str


def defaults(repo: StrPath | None = None) -> list[Setting]:
    """What a folder of steps gets where no flag or step says otherwise. Raises `Refused` for a bad file."""
    project = sound_project(root := project_folder(repo))
    files, config = project.files, project.config
    found = {".".join(path): _built_in(path) for path in promptgrinder.leaves(Config)}
    found["agent"] = Setting("agent", agents.default_name(), BUILT_IN)
    for setting in _given(config_layers(files, root, folder=True)):
        if setting.key != "model" or config.model:  # a later `agent` undoes it
            found[setting.key] = setting
    theirs = _given(layer for level in promptgrinder.layers(files, root) for layer in level)
    found |= {(key := f"promptgrinder.{one.key}"): one._replace(key=key) for one in theirs}
    parents = {key[:at] for key in found for at, letter in enumerate(key) if letter == "."}
    return [one for key, one in sorted(found.items()) if key not in parents or one.source != BUILT_IN]


def _built_in(path: tuple[str, ...]) -> Setting:
    value: object = reduce(getattr, path, Config())
    if value and path[-1].endswith("timeout"):
        value = f"{value}s"
    return Setting(".".join(path), to_builtins(value), BUILT_IN)


def _given(layers: Iterable[tuple[Reader, Node | None]]) -> Iterable[Setting]:
    return (one for reader, node in layers if node for one in _flattened(reader, node, ()))


def _flattened(reader: Reader, node: Node, path: tuple[str, ...]) -> Iterable[Setting]:
    """Mappings merge, key by key. But `verify` is replaced as a whole."""
    if isinstance(node.value, dict) and path != ("verify",):
        for key, item in node.value.items():
            yield from _flattened(reader, item, (*path, key))
    elif node.value is not None:
        yield Setting(
            ".".join(path), node.plain(), f"{reader.file}:{node.line}" if node.line else str(reader.file)
        )
