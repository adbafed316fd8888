"""Finding and reading the files of a pipeline: on disk, or as they were when its run began."""

import os
from pathlib import Path

from treadle.formats.files import Files, read_yaml
from treadle.formats.schema import Reader
from treadle.plan.digest import file_digest
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.naming import BUNDLED_AS, plan_key, unbundled
from treadle.plan.nodes import Node

BUNDLED = Path(__file__).with_name("bundled")


def overlay(root: Path) -> Path:
    return root / (os.environ.get("GREMLINS_OVERLAY_DIR") or ".gremlins")


def pipelines(root: Path) -> dict[str, Path]:
    """All that can be started by name."""
    folders = (BUNDLED / "pipelines", overlay(root), overlay(root) / "pipelines")
    found = {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}
    return {name: found[name] for name in sorted(found) if name != "permissions"}


def word_for(path: Path) -> str:
    """What names a pipeline from any folder."""
    return f"{BUNDLED_AS[0]}{path.stem}" if path.is_relative_to(BUNDLED) else str(path)


class Shelf:
    def __init__(self, files: Files, root: Path, frozen: dict[str, str] | None = None) -> None:
        self.files, self.root = files, root
        self._is_frozen = frozen is not None
        #: All that has been read, by `label`.
        self.texts = frozen or {}

    def label(self, path: Path) -> str:
        """A name that holds when treadle or the repository is moved."""
        if path.is_relative_to(BUNDLED):
            return f"{BUNDLED_AS[0]}{path.relative_to(BUNDLED)}"
        return plan_key([path], self.root)[0]

    def labelled(self, label: str) -> Path:
        return BUNDLED / name if (name := unbundled(label)) else self.root / label

    def first(self, *paths: Path) -> Path | None:
        """The first that is there."""
        tidy = (Path(os.path.normpath(path)) for path in paths)
        there = (p for p in tidy if (self.label(p) in self.texts if self._is_frozen else os.path.isfile(p)))
        return next(there, None)

    def pipeline(self, word: str, *near: Path) -> Path | None:
        """`word` is a name, or a path from one of the folders `near`."""
        if name := unbundled(word):
            return self.first(BUNDLED / "pipelines" / f"{name.removesuffix('.yaml')}.yaml")
        if "/" in word or word.lower().endswith((".yaml", ".yml")):
            return self.first(*(folder / os.path.expanduser(word) for folder in near))
        folders = (overlay(self.root) / "pipelines", overlay(self.root), BUNDLED / "pipelines")
        return self.first(*(folder / f"{word}.yaml" for folder in folders))

    def named(self, word: str) -> Path:
        """The pipeline that a person has asked for."""
        if not (path := self.pipeline(word, Path.cwd())):
            known = (
                (p.name for p in Path(word).parent.glob("*.y*ml")) if "." in word else pipelines(self.root)
            )
            raise Refused(Problem(f"there is no pipeline {word!r}", suggest(Path(word).name, known)))
        return path

    def recipe(self, name: str) -> Path | None:
        return self.first(BUNDLED / "recipes" / f"{(unbundled(name) or name).replace('_', '-')}.yaml")

    def reader(self, path: Path) -> Reader:
        return self.files.reader(self.label(path) if path.is_relative_to(BUNDLED) else path)

    def text(self, path: Path) -> str:
        if (label := self.label(path)) not in self.texts:
            self.texts[label] = self.files.text(path)
        elif self._is_frozen:
            self.files.sources[str(path)] = file_digest(path)
        return self.texts[label]

    def mapping(self, path: Path) -> Node:
        """Raises `Invalid`."""
        node = read_yaml(self.reader(path), self.text(path))
        if node is None or not isinstance(node.value, dict):
            cause = "the file is empty" if node is None else "this must be a mapping of keys to values"
            raise self.reader(path).problem(node.line if node else 0, cause, "a pipeline has 'stages:'")
        return node
