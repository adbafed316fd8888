"""Binding a packet to a workspace: wherever it names one of its repositories, it gets the clone."""

import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from treadle.formats.files import Document, Files
from treadle.formats.packets.keys import Repo
from treadle.formats.schema import Reader
from treadle.journal import workspaces
from treadle.plan.agent import AgentSpec
from treadle.plan.clauses import Clause, Command
from treadle.plan.errors import Problem, Refused
from treadle.plan.nodes import Node


class Binding:
    def __init__(self, space: workspaces.Prepared, folder: Path) -> None:
        self.space, self.folder = space, folder
        self._moves: dict[str, str] = {}
        #: Where the packet's author had it, from which its relative paths start.
        self._written_in: Path | None = folder
        for name, source in space.sources.items():
            if folder.is_relative_to(clone := space.clone(name)):
                self._written_in = Path(source, folder.relative_to(clone)) if source else None
            if source:
                self._move(source, clone)

    def repo(self, repo: Repo, reader: Reader) -> Repo:
        """The clone of the same name, or the same folder in it."""
        if repo.name not in self.space.sources:
            cause = f"the workspace {self.space.id} has no repository named {repo.name!r}"
            reader.problem(0, cause, f"add it to {self.space.manifest}, and prepare again", "workspace")
            return repo
        clone, given = self.space.clone(repo.name), os.path.expanduser(repo.path or ".")
        original = ((self._written_in or self.folder) / given).resolve()
        place = self.space.in_clone(original)
        place = place if place.is_relative_to(clone) else clone
        if self._written_in or os.path.isabs(given):
            self._move(str(original), place)
        if os.path.isabs(given):  # it may lead through a link
            self._move(os.path.normpath(given), place)
        return replace(repo, path=str(place))

    def _move(self, old: str, new: Path) -> None:
        self._moves[old] = str(new)
        if Path.home() in Path(old).parents:
            self._moves[f"~/{Path(old).relative_to(Path.home())}"] = str(new)

    def text(self, text: str) -> str:
        if text.startswith("@artifact:") and (name := text.partition(":")[2]) in self.space.artifacts:
            return str(self.space.artifact(name))
        moves = self._moves | {self.space.root: self.space.root}
        paths = "|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
        return re.sub(rf"(?<![\w.~])(?:{paths})(?![\w-]|\.\w)", lambda found: moves[found[0]], text)

    def node(self, node: Node) -> Node:
        value = node.value
        if isinstance(value, dict):
            value = {key: self.node(item) for key, item in value.items()}
        elif isinstance(value, list):
            value = [self.node(item) for item in value]
        return Node(self.text(value) if isinstance(value, str) else value, node.line, node.bare)

    def document(self, document: Document) -> Document:
        return replace(
            document, front=document.front and self.node(document.front), body=self.text(document.body)
        )

    def guard(self, checks: Iterable[Clause], reader: Reader) -> None:
        """A shell line that was written for one path might take the clone's for two."""
        root = self.space.root
        for line in (check.run for check in checks if isinstance(check, Command) and check.run):
            with suppress(ValueError):
                if root in line and sum(word.count(root) for word in shlex.split(line)) < line.count(root):
                    hint = "put quotes around the path, or set a plainer 'operator.workspace_root'"
                    reader.problem(0, f"the shell would split the clone's path in: {line.strip()}", hint)

    def agent(self, agent: AgentSpec) -> AgentSpec:
        """Its folders were given from the packet's, so they are known only now."""
        return replace(agent, writable=tuple(Path(self.text(str(path))) for path in agent.writable))


def bind(files: Files, folder: Path, root: str | None) -> Binding | None:
    """To the workspace at `root`. A packet in a clone is always bound, however it was named."""
    if space := workspaces.read(Path(root)) if root else workspaces.holding(folder):
        files.text(Path(space.root, workspaces.LOCK))  # so that it is protected
        return Binding(space, folder)
    if root:
        raise Refused(Problem(f"there is no workspace in {root}", "make it: treadle workspace prepare FILE"))
    return None
