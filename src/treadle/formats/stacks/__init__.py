"""What a project is built with, and how it checks itself, going by its files alone."""

import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from treadle.formats.stacks import tables
from treadle.formats.stacks.tables import Rule, Stack
from treadle.formats.stacks.tree import Tree, upwards


class Part(NamedTuple):
    """A folder with a manifest: the whole project, or one package of a monorepo."""

    folder: str
    stack: Stack


def proposed_checks(root: Path) -> list[str]:
    """The commands, for the root, that `treadle discover` proposes as `verify`."""
    return Survey(root).checks()


class Survey:
    def __init__(self, root: Path) -> None:
        self.tree = tree = Tree(root.resolve())
        self.ci_files = tree.matching(" ".join(sign.patterns for sign in tables.AREAS["ci"]))
        lines = (line for path in self.ci_files for line in tree.text(path).splitlines())
        self._ci = "\n".join(
            line for line in lines if not re.match(r"[\s-]*(#|name:)|.*\bpip3? install", line)
        )
        self.parts: list[Part] = []
        for folder in (folder for folder in tree.folders if not re.search(tables.ASIDES, folder)):
            found = (s for s in reversed(tables.STACKS) if tree.find(folder, s.manifests))
            fitting = {s.manifests: s for s in found if not s.only_if or self._holding(folder, s.only_if)}
            self.parts += (Part(folder, stack) for stack in reversed(fitting.values()))

    def checks(self) -> list[str]:
        found = _distinct(self.check(part) for part in self.parts)
        whole = self._best("", (*tables.RUNNERS, *tables.LAST_RESORTS))
        return found or ([whole.value] if whole else [])

    def setup(self) -> list[str]:
        """A workspace installs for all its members."""
        parts = (part for part in self.parts if not self._workspace(part))
        return _distinct(self._commands(part, part.stack.setups)[:1] for part in parts)

    def copy(self) -> list[str]:
        globs = tables.LOCAL_FILES.split()
        return [path for path in self.tree.ignored if any(fnmatchcase(basename(path), g) for g in globs)]

    def check(self, part: Part) -> list[str]:
        """The one command that tests a part, if there is any. It may test others too."""
        if (workspace := self._workspace(part)) and (shared := self.check(workspace)):
            return shared
        own = self._best(part.folder, (*tables.RUNNERS, *part.stack.checks))
        above = self._best("", tables.RUNNERS)
        if part.folder and above and (not own or self._in_ci(above) or self._root_mentions(above, part)):
            return [above.value]
        return self._commands(part, [own] if own else [])

    def gates(self, part: Part) -> list[str]:
        return self.check(part) + self._commands(part, part.stack.linters)

    def technology(self, part: Part) -> list[str]:
        return [part.stack.name, *(rule.value for rule in self._holding(part.folder, part.stack.technology))]

    def _root_mentions(self, runner: Rule, part: Part) -> bool:
        texts = map(self.tree.text, self.tree.find("", runner.files))
        return any(re.search(rf"\b{re.escape(part.folder)}\b", text) for text in texts)

    def _workspace(self, part: Part) -> Part | None:
        above = upwards(part.folder)[1:]
        kin = (p for p in self.parts if p.folder in above and p.stack.manifests == part.stack.manifests)
        return next((p for p in kin if self._holding(p.folder, p.stack.workspaces)), None)

    def _best(self, folder: str, rules: Iterable[Rule]) -> Rule | None:
        holding = self._holding(folder, rules)
        return next(filter(self._in_ci, holding), holding[0] if holding else None)

    def _in_ci(self, rule: Rule) -> bool:
        return bool(rule.in_ci and re.search(rule.in_ci, self._ci))

    def _holding(self, folder: str, rules: Iterable[Rule]) -> list[Rule]:
        return [
            rule
            for rule in rules
            if any(re.search(rule.text, self.tree.text(path)) for path in self.tree.find(folder, rule.files))
        ]

    def _commands(self, part: Part, rules: Iterable[Rule]) -> list[str]:
        """The rules that hold, as commands for the root."""
        tools = (rule for folder in upwards(part.folder) for rule in self._holding(folder, part.stack.tools))
        tool = next(tools, Rule(part.stack.usual_tool, "")).value
        python = "python" if tool == part.stack.usual_tool else f"{tool} python"
        words = {"tool": tool, "python": python, "run": f"{tool.removesuffix(' run')} run"}
        start = f"cd {shlex.quote(part.folder)} && " if part.folder else ""
        return [start + r.value.format_map(words) for r in self._holding(part.folder, rules)]


def _distinct(groups: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(item for group in groups for item in group))
