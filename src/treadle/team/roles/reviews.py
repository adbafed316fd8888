"""A role review: advice that is kept in the state folder until a person applies or rejects it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from treadle.formats.editing import edit_yaml
from treadle.journal.home import home, make_home
from treadle.plan.digest import digest, file_digest
from treadle.plan.errors import Problem, Refused, some, suggest
from treadle.plan.usage import Usage
from treadle.process.files import replace_durably
from treadle.team.roles import advice, role_file
from treadle.team.roles.advice import LISTS, Item
from treadle.team.roles.evidence import Evidence


class RoleReview(Struct):
    id: str
    created: str
    repo: str
    agent: str
    usage: Usage
    #: As the advisor gave them.
    recommendations: list[Any]
    items: list[Item] = []
    dropped: list[str] = []
    #: The digests of the role files, and of the evidence that an item cites.
    sources: dict[str, str | None] = {}
    rejected: bool = False

    @property
    def open(self) -> list[Item]:
        """What can still be applied. A conflict is settled once one side of it is."""
        settled = {item.subject for item in self.items if item.applied}
        return [] if self.rejected else [item for item in self.items if item.subject not in settled]

    @property
    def changed(self) -> list[str]:
        return [path for path, was in self.sources.items() if file_digest(Path(self.repo, path)) != was]

    @property
    def state(self) -> str:
        started = any(item.applied for item in self.items)
        if not self.open:
            return "rejected" if self.rejected else "applied" if started else "empty"
        return "stale" if self.changed else "partial" if started else "pending"

    def refine(self, evidence: Evidence) -> None:
        self._refuse_if_rejected()
        items, self.dropped = advice.refine(self.recommendations, evidence)
        again = {item.id for item in items}
        self.items = [item for item in self.items if item.applied and item.id not in again] + items
        cited = (citation.path for item in items for citation in item.evidence)
        self.sources = {path: evidence.digests[path] for path in (*evidence.role_files, *cited)}
        self.save()

    def apply(self, kinds: Sequence[str], selected: Sequence[str]) -> None:
        """Apply the open items of these classes, and those with these ids. It is all of them or none."""
        self._refuse_if_rejected()
        if changed := self.changed:
            hint = f"fit it to the files as they are, with no agent: treadle roles refine {self.id}"
            raise Refused(Problem(f"review {self.id} is stale: {some(changed)} changed", hint, kind="stale"))
        chosen = self._chosen(kinds, selected)
        for path, text in _edited(Path(self.repo), chosen).items():
            write(Path(self.repo, path), text.encode())
            self.sources[path] = digest(text.encode())
        for item in chosen:
            item.applied = True
        self.save()

    def save(self) -> None:
        make_home()
        write(_folder(Path(self.repo)) / f"{self.id}.json", msgspec.json.encode(self))

    def _chosen(self, kinds: Sequence[str], selected: Sequence[str]) -> list[Item]:
        known = [item.id for item in self.open]
        problems = [
            Problem(f"review {self.id} has no open item {name!r}", suggest(name, known))
            for name in selected
            if name not in known
        ]
        chosen = [item for item in self.open if item.kind in kinds or item.id in selected]
        for item in chosen:
            if len(rivals := [other.id for other in chosen if other.subject == item.subject]) > 1:
                problems.append(Problem(f"the items {' and '.join(rivals)} conflict", "select one of them"))
        if problems:
            raise Refused(*problems)
        return chosen

    def _refuse_if_rejected(self) -> None:
        if self.rejected:
            raise Refused(Problem(f"review {self.id} was rejected", "ask again: treadle roles enhance"))


def stored(root: Path) -> list[RoleReview]:
    """A repository's reviews, newest first."""
    found = []
    for path in _folder(root).glob("*.json"):
        try:
            found.append(msgspec.json.decode(path.read_bytes(), type=RoleReview))
        except msgspec.DecodeError as error:
            raise Refused(Problem(f"this review is damaged: {error}", "delete it", str(path))) from None
    return sorted(found, key=lambda review: review.created, reverse=True)


def write(path: Path, data: bytes) -> None:
    """A link stays a link."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_durably(path, data)


def _folder(root: Path) -> Path:
    return home() / "projects" / digest(os.fsencode(root)) / "role-reviews"


def _edited(root: Path, items: list[Item]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for item in items:
        path = role_file(item.role)
        text = texts.get(path) or (root / path).read_bytes().decode()
        change = {"append": item.new, "remove": item.old} if item.field in LISTS else {"put": item.new}
        try:
            texts[path] = edit_yaml(text, item.field.split("."), **change)
        except ValueError as error:
            raise Refused(Problem(str(error), f"make the change {item.id} by hand", path)) from None
    for path in {role_file(item.role) for item in items if item.field == "allowed_paths"}:
        if not yaml.load(texts[path], yaml.BaseLoader)["allowed_paths"]:
            cause = "without its last path, the role could change every file"
            raise Refused(Problem(cause, "keep a path, or select one to add", path))
    return texts
