"""Roles: `.promptgrinder/roles/ID.yaml`. A role adds text to the prompt, and a boundary to the scope."""

import os
from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from treadle.checks.patterns import fixed_start
from treadle.formats.files import Files
from treadle.formats.schema import From, Reader
from treadle.formats.values import pattern
from treadle.plan.agent import Cost
from treadle.plan.errors import suggest


class _Runtime(Struct, frozen=True):
    tolerant: ClassVar = True
    model: str | None = None
    max_cost: Cost | None = None
    capabilities: tuple[str, ...] = ()


def _role_pattern(text: str) -> str:
    return "**" if text in (".", "./") else pattern(f"{text}**" if text.endswith("/") else text)


class Role(Struct, frozen=True):
    tolerant: ClassVar = True
    id: str = ""
    description: str = ""
    allowed_paths: tuple[Annotated[str, From(str, _role_pattern)], ...] = ()
    quality_gates: tuple[str, ...] = ()
    runtime: _Runtime = _Runtime()

    def policy(self) -> str:
        lines = ["# Effective Role Policy", "", f"Role: {self.id}"]
        lines += [f"Description: {self.description.strip()}"] if self.description else []
        defaults = {
            "Default model": self.runtime.model,
            "Highest model cost": self.runtime.max_cost,
            "Model capabilities": ", ".join(self.runtime.capabilities),
        }
        lines += [f"{label}: {value}" for label, value in defaults.items() if value]
        if self.allowed_paths:
            lines += [
                "",
                "The role may change only these paths:",
                *(f"- {path}" for path in self.allowed_paths),
            ]
        if self.quality_gates:
            lines += ["", "Its quality gates, as advice only:", *(f"- {gate}" for gate in self.quality_gates)]
        return "\n".join([*lines, "", "Run only this task's own validation."])


class _Project(Struct, frozen=True):
    tolerant: ClassVar = True
    roles: tuple[str, ...] = ()


class Roles:
    def __init__(self, files: Files, root: Path) -> None:
        self._files = files
        self._root = root
        self._folder = root / ".promptgrinder"
        self._known: dict[str, Role] = {}
        self._listed: tuple[str, ...] | None = None

    def get(self, name: str, asker: Reader, line: int) -> Role:
        """Problems are reported at the step that asks, and in the role's own file."""
        if self._listed is None:
            path = self._folder / "project.yaml"
            self._listed = self._files.reader(path).over(_Project(), self._files.yaml(path)).roles
        path = self._folder / "roles" / f"{name}.yaml"
        if not path.exists():
            others = sorted(file.stem for file in path.parent.glob("*.yaml"))
            hint = suggest(name, others) if others else None
            hint = f"rename {name}.yml" if path.with_suffix(".yml").exists() else hint
            asker.problem(line, f"the role {name!r} has no file .promptgrinder/roles/{name}.yaml", hint)
            return Role(name)
        if name not in self._listed:
            asker.problem(
                line, f"the role {name!r} is not listed", "add it to 'roles' in .promptgrinder/project.yaml"
            )
        if name not in self._known:
            self._known[name] = self._read(name, path)
        return self._known[name]

    def _read(self, name: str, path: Path) -> Role:
        known = len(self._files.problems)
        reader, node = self._files.reader(path), self._files.yaml(path)
        role = reader.over(Role(), node)
        unreadable = not role.id and len(self._files.problems) > known
        if role.id != name and not unreadable:
            reader.problem(node.line_of("id") if node else 0, f"'id' must be {name!r}, like the file's name")
        paths = (
            f"{p}/**" if fixed_start(p) == p and os.path.isdir(self._root / p) else p
            for p in role.allowed_paths
        )
        return replace(role, allowed_paths=tuple(paths))
