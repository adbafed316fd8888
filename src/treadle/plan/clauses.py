"""The twelve kinds of check. The fields are spelt as in a plan's `verify` key."""

import shlex
from typing import Any, ClassVar, Literal

from msgspec import Struct

Many = tuple[str, ...]


class Clause(Struct, frozen=True, kw_only=True):
    #: The clause's key under `verify`.
    key: ClassVar[str]
    #: The field that a bare string fills.
    short: ClassVar[str]
    #: Other spellings of fields.
    aliases: ClassVar[dict[str, str]] = {}

    repo: str | None = None


class PathClause(Clause, frozen=True, kw_only=True):
    short = "path"
    path: str

    def __str__(self) -> str:
        return f"{self.key}: {self.repo + ':' if self.repo else ''}{self.path}"


class FileExists(PathClause, frozen=True, kw_only=True):
    key = "files_exist"


class FileAbsent(PathClause, frozen=True, kw_only=True):
    key = "files_absent"


class Contains(PathClause, frozen=True, kw_only=True):
    key = "contains"
    aliases: ClassVar = {"contains": "text"}
    text: str

    def __str__(self) -> str:
        return f"{super().__str__()} has {self.text!r}"


class Matches(PathClause, frozen=True, kw_only=True):
    key = "matches"
    aliases: ClassVar = {"matches": "pattern"}
    pattern: str

    def __str__(self) -> str:
        return f"{super().__str__()} matches /{self.pattern}/"


class Doc(PathClause, frozen=True, kw_only=True):
    key = "doc"
    requires_sections: Many = ()
    forbids_markers: Many = ("TODO", "TBD", "FIXME", "XXX", "...placeholder", "<fill in>", "LOREM")
    min_lines: int = 0


class NoneMatch(Struct, frozen=True):
    path: str
    field: str
    equals: Any


class Json(PathClause, frozen=True, kw_only=True):
    key = "json"
    root: Literal["map", "list", "scalar"] | None = None
    required_paths: Many = ()
    non_empty_paths: Many = ()
    array_items_require: dict[str, Many] | None = None
    array_none_match: tuple[NoneMatch, ...] = ()


class Yaml(Json, frozen=True, kw_only=True):
    key = "yaml"


class Glob(PathClause, frozen=True, kw_only=True):
    key = "glob"
    min_matches: int = 1
    max_matches: int | None = None
    non_empty: bool = False


class SourceAbsent(PathClause, frozen=True, kw_only=True):
    key = "source_absent"
    aliases: ClassVar = {"pattern": "patterns"}
    patterns: Many = ()
    extensions: Many = ()
    prune: Many = ()


class Command(Clause, frozen=True, kw_only=True):
    """Either `run`, a line for bash, or `exec`, a program that is started with no shell."""

    key = "commands"
    short = "run"
    aliases: ClassVar = {"command": "run", "program": "exec", "argv": "args"}
    run: str | None = None
    exec: str | None = None
    args: Many = ()
    cwd: str = "."
    env: dict[str, str] | None = None
    timeout_ms: int | None = None
    stdout_contains: str | None = None
    stdout_matches: str | None = None
    fault_exit_codes: tuple[int, ...] = ()
    regenerates: Many = ()
    #: The JUnit report that it writes, as a path or a pattern from its `cwd`.
    junit: str | None = None

    def __post_init__(self) -> None:
        if bool((self.run or "").strip()) == bool(self.exec):
            raise ValueError("a command needs either 'run' (a shell line) or 'exec' (a program)")
        if self.run and self.args:
            raise ValueError("'args' goes with 'exec', not with 'run'")

    def __str__(self) -> str:
        return self.run.strip() if self.run else shlex.join([self.exec or "", *self.args])


class ChangedPathsOnly(Clause, frozen=True, kw_only=True):
    key = "changed_paths_only"
    paths: Many

    def __str__(self) -> str:
        return f"{self.key}: {', '.join(self.paths)}"


class RepoClean(Clause, frozen=True, kw_only=True):
    key = "repos_clean"
    short = "repo"
    aliases: ClassVar = {"fetch_timeout_ms": "remote_timeout_ms"}
    pushed: bool = False
    network: bool = False
    remote_timeout_ms: int = 90_000

    def __str__(self) -> str:
        return f"{self.key}: {self.repo or '.'}{', and pushed' if self.pushed else ''}"


#: In the order in which they run.
KINDS: dict[str, type[Clause]] = {
    kind.key: kind
    for kind in (
        FileExists,
        FileAbsent,
        Contains,
        Matches,
        Doc,
        Yaml,
        Json,
        Glob,
        SourceAbsent,
        Command,
        ChangedPathsOnly,
        RepoClean,
    )
}
