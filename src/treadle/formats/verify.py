"""The `verify` key: a shell command, a list of them, or a mapping of clauses."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from treadle.checks.patterns import BadRegex, finder
from treadle.formats.schema import Custom, Invalid, Reader
from treadle.formats.values import Environment
from treadle.plan import clauses
from treadle.plan.errors import suggest
from treadle.plan.nodes import Node


class _ChangedPath(clauses.PathClause, frozen=True, kw_only=True):
    key = "changed_paths_only"


#: In the order in which they run.
KINDS: tuple[type[clauses.Clause], ...] = (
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
_KEYS = [kind.key for kind in KINDS]


class Entry(Struct, frozen=True):
    """A clause as it was written. What its repository names mean is not known yet."""

    clause: clauses.Clause
    reader: Reader
    line: int


def _read(reader: Reader, node: Node, name: str) -> tuple[Entry, ...]:
    if node.value is None:
        raise reader.problem(node.line, f"{name} is empty", "give it a command, or remove the key")
    given = node.value if isinstance(node.value, dict) else {"commands": node}
    for key, item in given.items():
        if key not in _KEYS:
            of_command = key in clauses.Command.__struct_fields__
            hint = "a command's fields go under 'commands'" if of_command else suggest(key, _KEYS)
            reader.problem(item.line, f"unknown verify clause {key!r}", hint, "unknown_verify_clause")
    entries = []
    for kind in (kind for kind in KINDS if kind.key in given and given[kind.key].value is not None):
        value = given[kind.key]
        for item in value.value if isinstance(value.value, list) else [value]:
            with suppress(Invalid):
                if kind is clauses.Command:
                    _refuse_misread(reader, item)
                clause = reader.read(item, kind, name if value is node else repr(kind.key))
                if isinstance(clause, clauses.PathClause) and not clause.path.strip():
                    raise reader.problem(item.line, f"{kind.key!r} has a blank path")
                if (env := item.get("env")) and env.value is not None:
                    reader.read(env, Environment, "'env'")
                entries.append(Entry(clause, reader, item.line))
    return tuple(entries)


def _refuse_misread(reader: Reader, command: Node) -> None:
    """Shell and YAML give different meanings to the same marks."""
    value, line = command.value, command.line
    if isinstance(value, list) or (isinstance(value, str) and value.startswith("-")):
        raise reader.problem(line, "YAML reads the [ ] of this command as a list", "put quotes around it")
    for key in value if isinstance(value, dict) else ():
        if " " in key:
            raise reader.problem(line, "YAML reads this command as a mapping", "put quotes around it")
        if key in _KEYS:
            hint = f"write the clauses directly under 'verify', with no dash before {key!r}"
            raise reader.problem(line, f"the clause {key!r} is in a list of commands", hint)


Verify = Annotated[tuple[Entry, ...], Custom(_read)]


def resolve(entries: tuple[Entry, ...], names: Mapping[str, str]) -> tuple[clauses.Clause, ...]:
    """The checks, with each repository under the Plan's name for it. `names` maps spellings to those."""
    checks: list[clauses.Clause] = []
    listed: dict[str | None, int] = {}  # where each repository's `changed_paths_only` is
    for entry in entries:
        clause = _placed(entry, names)
        for cause in _doubts(clause):
            entry.reader.warn(entry.line, cause)
        if not isinstance(clause, _ChangedPath):
            checks.append(clause)
            continue
        repo = clause.repo or names.get(".")
        if repo not in listed:
            listed[repo] = len(checks)
            checks.append(clauses.ChangedPathsOnly(repo=clause.repo, paths=()))
        old = checks[listed[repo]]
        assert isinstance(old, clauses.ChangedPathsOnly)
        checks[listed[repo]] = replace(old, paths=(*old.paths, clause.path.removeprefix("./")))
    return tuple(checks)


def _placed(entry: Entry, names: Mapping[str, str]) -> clauses.Clause:
    def known(name: str) -> str:
        if name not in names:
            entry.reader.problem(
                entry.line, f"unknown repository {name!r}", suggest(name, names), "unknown_verify_repo"
            )
        return names.get(name, name)

    def word(text: str) -> str:
        name, slash, rest = text.removeprefix("@repo:").partition("/")
        if text.startswith("@artifact:"):
            hint = "run the packet in a workspace that lists it under 'contracts.artifacts'"
            entry.reader.problem(entry.line, f"nothing has built {text!r}", hint, "unknown_artifact")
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


def _doubts(clause: clauses.Clause) -> Iterator[str]:
    """What is legal, but would spend repairs on a check that no work can pass, or check nothing."""
    never = "this check can never pass"
    for pattern in _regexes(clause):
        try:
            finder(pattern)
        except BadRegex as error:
            yield f"{never}: {error}"
    match clause:
        case clauses.Glob():
            if clause.max_matches is not None and clause.max_matches < clause.min_matches:
                yield f"{never}: 'min_matches' is {clause.min_matches}, and 'max_matches' is lower"
        case clauses.SourceAbsent(patterns=()):
            yield f"{never}: it names no pattern"
        case clauses.PathClause() if "*" in clause.path:
            yield f"{clause.key!r} takes the * in {clause.path!r} literally; only 'glob' takes patterns"
        case clauses.Command(run=str(line)) if "\n" not in line.strip() and ("'" in line or '"' in line):
            try:
                shlex.split(line)
            except ValueError:
                yield f"a quote is left open in {line.strip()!r}: YAML may have cut it at a ' #' or a comma"
