"""The `verify` key: a shell command, a list of them, or a mapping of clauses."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from treadle.formats.schema import Custom, Invalid, Reader
from treadle.plan import clauses
from treadle.plan.errors import suggest
from treadle.plan.nodes import Node


class _ChangedPath(clauses.PathClause, frozen=True, kw_only=True):
    key = "changed_paths_only"


#: In the order in which they run.
_KINDS: tuple[type[clauses.Clause], ...] = (
    clauses.FileExists,
    clauses.FileAbsent,
    clauses.Contains,
    clauses.Matches,
    clauses.Doc,
    clauses.Yaml,
    clauses.Json,
    clauses.Glob,
    clauses.SourceAbsent,
    clauses.Command,
    _ChangedPath,
    clauses.RepoClean,
)


class Entry(Struct, frozen=True):
    """A clause as it was written. What its repository names mean is not known yet."""

    clause: clauses.Clause
    reader: Reader
    line: int


def _read(reader: Reader, node: Node, name: str) -> tuple[Entry, ...]:
    if node.value is None:
        raise reader.problem(node.line, f"{name} is empty", "give it a command, or remove the key")
    given = node.value if isinstance(node.value, dict) else {"commands": node}
    keys = [kind.key for kind in _KINDS]
    for key, item in given.items():
        if key not in keys:
            reader.problem(item.line, f"unknown verify clause {key!r}", suggest(key, keys))
    entries = []
    for kind in (kind for kind in _KINDS if kind.key in given):
        value = given[kind.key]
        for item in value.value if isinstance(value.value, list) else [value]:
            with suppress(Invalid):
                if kind is clauses.Command and _is_unquoted_text(item):
                    raise reader.problem(
                        item.line, "YAML reads this command as a mapping", "put quotes around it"
                    )
                entries.append(
                    Entry(
                        reader.read(item, kind, name if value is node else repr(kind.key)), reader, item.line
                    )
                )
    return tuple(entries)


def _is_unquoted_text(node: Node) -> bool:
    return isinstance(node.value, dict) and any(" " in key for key in node.value)


Verify = Annotated[tuple[Entry, ...], Custom(_read)]


def resolve(entries: tuple[Entry, ...], names: Mapping[str, str]) -> tuple[clauses.Clause, ...]:
    """The checks, with each repository under the Plan's name for it. `names` maps spellings to those."""
    checks: list[clauses.Clause] = []
    listed: dict[str | None, int] = {}  # where each repository's `changed_paths_only` is
    for entry in entries:
        clause = _placed(entry, names)
        for regex in _regexes(clause):
            _warn_if_bad(entry, regex)
        if not isinstance(clause, _ChangedPath):
            checks.append(clause)
            continue
        if clause.repo not in listed:
            listed[clause.repo] = len(checks)
            checks.append(clauses.ChangedPathsOnly(repo=clause.repo, paths=()))
        old = checks[listed[clause.repo]]
        assert isinstance(old, clauses.ChangedPathsOnly)
        checks[listed[clause.repo]] = replace(old, paths=(*old.paths, clause.path.removeprefix("./")))
    return tuple(checks)


def _placed(entry: Entry, names: Mapping[str, str]) -> clauses.Clause:
    def known(name: str) -> str:
        if name not in names:
            entry.reader.problem(entry.line, f"unknown repository {name!r}", suggest(name, names))
        return names.get(name, name)

    def word(text: str) -> str:
        name, slash, rest = text.removeprefix("@repo:").partition("/")
        if text.startswith("@artifact:"):
            entry.reader.problem(entry.line, "'@artifact:' is not supported by this version of treadle")
        return f"@repo:{known(name)}{slash}{rest}" if text.startswith("@repo:") else text

    clause = entry.clause
    if isinstance(clause, clauses.RepoClean) and clause.repo == "true":
        return replace(clause, repo=None)
    if isinstance(clause, clauses.PathClause) and clause.repo is None:
        prefix, colon, path = clause.path.partition(":")
        clause = replace(clause, repo=prefix, path=path) if colon and prefix in names else clause
    if isinstance(clause, clauses.Command):
        program = clause.exec and word(clause.exec)
        clause = replace(clause, exec=program, args=tuple(map(word, clause.args)), cwd=word(clause.cwd))
    return replace(clause, repo=known(clause.repo)) if clause.repo else clause


def _regexes(clause: clauses.Clause) -> Iterator[str]:
    match clause:
        case clauses.Matches():
            yield clause.pattern
        case clauses.SourceAbsent():
            yield from clause.patterns
        case clauses.Command(stdout_matches=str(pattern)):
            yield pattern


def _warn_if_bad(entry: Entry, pattern: str) -> None:
    import regex

    try:
        regex.compile(pattern)
    except regex.error as error:
        entry.reader.warn(
            entry.line, f"this check can never pass: bad regular expression /{pattern}/: {error}"
        )
