"""Named workers: `.ai/workers.yaml`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from treadle.formats import runtimes
from treadle.formats.files import Files
from treadle.formats.schema import From, unless_invalid
from treadle.formats.settings import agent_spec
from treadle.formats.values import Patterns, filled, slug, with_slashes
from treadle.git.locate import find_root
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.nodes import Node

ROSTER = ".ai/workers.yaml"


def name(text: str) -> str:
    if len(text) > 63:
        raise ValueError(f"{text[:70]!r} is longer than 63 characters")
    return slug(text)


def _runtime(text: str) -> str:
    agent_spec(text)
    return text


def _prefix(text: str) -> str:
    if re.search(r"^$|^[-./]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)", text := text.rstrip("/")):
        raise ValueError(f"{text!r} cannot be the start of a branch's name", "write it like work/clerk")
    return text


_Name = Annotated[str, From(str, name)]
_Runtime = Annotated[str, From(str, _runtime)]
_Text = Annotated[str, From(str, filled)]


class _Branch(Struct, frozen=True):
    prefix: Annotated[str, From(str, _prefix)]


class _Worktree(Struct, frozen=True):
    default: Annotated[str, From(_Text, with_slashes)]
    require_clean: bool = False


class _Paths(Struct, frozen=True):
    allowed: Patterns = ()
    forbidden: Patterns = ()

    def __post_init__(self) -> None:
        if both := sorted({*self.allowed} & {*self.forbidden}):
            raise ValueError(f"{both[0]!r} is both allowed and forbidden")


class Worker(Struct, frozen=True):
    display_name: _Text
    role: _Text
    branch: _Branch
    worktree: _Worktree
    runtime: _Runtime = ""
    paths: _Paths = _Paths()


class ProjectKeys(Struct, frozen=True):
    id: _Name
    name: _Text
    require_separate_reviewer: bool = False


class _File(Struct, frozen=True):
    version: Literal["1"]
    project: ProjectKeys
    workers: dict[_Name, Worker]


class Roster(NamedTuple):
    root: Path
    project: ProjectKeys
    workers: Mapping[str, Worker]
    #: The file, and its digest.
    sources: Mapping[str, str | None]

    def worker(self, name: str) -> Worker:
        if name not in self.workers:
            raise Refused(Problem(f"no worker is named {name!r}", suggest(name, self.workers), ROSTER))
        return self.workers[name]

    def folder(self, name: str) -> Path:
        """Where a worker's agent starts."""
        return (self.root / os.path.expanduser(self.worker(name).worktree.default)).resolve()

    def worktree(self, name: str) -> Path:
        """The checkout that holds that folder, or else the worktree that is to be made there."""
        folder = self.folder(name)
        return (find_root(folder) or folder) if folder.is_dir() and any(folder.iterdir()) else folder


def read_roster(root: Path) -> Roster:
    files, path = Files(), root / ROSTER
    reader, node = files.reader(path), files.yaml(path)
    if not node or not (keys := unless_invalid(reader.read, node, _File, "the file")):
        misnamed = path.with_suffix(".yml").exists()
        hint = "rename workers.yml" if misnamed else "describe them there: treadle worker -h"
        raise Refused(*files.problems or [Problem(f"there are no workers in {path}", hint)])
    if lacking := [name for name, worker in keys.workers.items() if not worker.runtime]:
        if default := runtimes.setting(root, "default"):
            default = unless_invalid(files.reader("runtime.default").read, Node.of(default), _Runtime, "it")
        else:
            hint = "name its agent, or set 'runtime.default' in .ai/config.yaml"
            reader.problem(node.line_of("workers", lacking[0]), f"{lacking[0]!r} needs 'runtime'", hint)
        if not default:
            raise Refused(*files.problems)
        keys.workers.update({name: replace(keys.workers[name], runtime=default) for name in lacking})
    return Roster(root, keys.project, keys.workers, files.sources)
