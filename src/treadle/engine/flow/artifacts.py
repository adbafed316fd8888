"""A run's artifacts: a folder of files, and a registry that gives keys to URIs."""

import json
import os
from contextlib import suppress
from pathlib import Path

from treadle.git.commits import commits
from treadle.git.repo import Repo
from treadle.journal import flows, home
from treadle.journal.flows import Binding
from treadle.journal.recorder import Recorder
from treadle.plan.errors import Trouble, suggest
from treadle.plan.flow import Read

SESSION, ARTIFACT = "file://session/", "artifact://"
#: A URI that holds its own text.
TEXT = "text:"


class Unwired(Exception):
    """A step cannot be given what it reads, or has not left what it must."""


class Artifacts:
    def __init__(self, journal: Recorder, scope: str = "", parent: "Artifacts | None" = None) -> None:
        self.journal, self._scope = journal, scope
        self.folder = home.artifacts(journal.id, scope)
        self.own = flows.bindings(journal.db, journal.id, scope)
        self._inherited = parent.live if parent else {}

    @property
    def live(self) -> dict[str, Binding]:
        return {key: bound for key, bound in (self._inherited | self.own).items() if bound}

    def bind(self, key: str, bound: Binding | None) -> None:
        self.journal.bind(self._scope, key, bound)
        self.own[key] = bound

    def uri(self, source: str) -> str | None:
        """What a key or a URI stands for now."""
        live = self.live
        if bound := live.get(source):
            return bound.uri
        if source.startswith(ARTIFACT):
            name = source.removeprefix(ARTIFACT)
            there = name not in live and (path := self.path(source)) and path.exists()
            return source if there else self.uri(name) if name in live else None
        return source if "://" in source else None

    def path(self, uri: str) -> Path | None:
        """The file, if the URI names one."""
        if uri.startswith("file:///"):
            return Path(uri.removeprefix("file://"))
        if not uri.startswith((SESSION, ARTIFACT)):
            return None
        path = self.folder / uri.removeprefix(SESSION).removeprefix(ARTIFACT)
        if "\0" in uri or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.folder)):
            raise Unwired(f"{uri} leads out of the artifact folder")
        return path

    def has(self, source: str, *, empty: bool = False) -> bool:
        """Whether it is bound, and its file is there with something in it."""
        uri = self.uri(source)
        path = self.path(uri) if uri else None
        return bool(uri) if path is None else os.path.isfile(path) and (empty or path.stat().st_size > 0)

    async def read(self, read: Read, source: str, repo: Repo) -> str:
        uri = self.uri(source)
        if uri and not self.has(source, empty=True) and read.lenient and read.default is None:
            return ""
        if uri and self.has(source, empty=True):
            if read.wants == "path":
                return str(self.path(uri) or uri)
            with suppress(LookupError, TypeError, ValueError):
                value = await self._content(uri, repo)
                for field in read.fields:
                    value = json.loads(value) if isinstance(value, str) else value
                    value = value[int(field)] if isinstance(value, list) else value[field]  # type: ignore[index]
                return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if read.default is None:
                raise Unwired(f"{source} has no field {'.'.join(read.fields)!r}, for {{{read.name}}}")
        if read.default is None:
            hint = suggest(source, (key for key in self.live if self.has(key, empty=True)))
            raise Unwired(f"nothing is bound to {source!r}, for {{{read.name}}}; {hint}")
        return read.default

    async def _content(self, uri: str, repo: Repo) -> object:
        if path := self.path(uri):
            return os.fsdecode(path.read_bytes())
        if uri.startswith(TEXT):
            return uri.removeprefix(TEXT)
        kind, _, name = uri.removeprefix("git://").partition("/")
        if not uri.startswith("git://"):
            return {"uri": uri}
        if kind == "commit" or (kind == "ref" and await repo.resolve(name)):
            return name
        if kind == "range":
            with suppress(Trouble):
                return [{"sha": one.id, "subject": one.subject} for one in await commits(repo, name)]
        raise Unwired(f"{uri} does not resolve")
