"""The `verify` key: a shell command, a list of them, or a mapping of clauses."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from treadle.formats.schema import Custom, Invalid, Reader
from treadle.formats.values import Environment
from treadle.plan import clauses
from treadle.plan.errors import suggest
from treadle.plan.nodes import Node


class _ChangedPath(clauses.PathClause, frozen=True, kw_only=True):
    key = "changed_paths_only"


#: The clauses as they are written, in the order in which they run.
KINDS = clauses.KINDS | {_ChangedPath.key: _ChangedPath}
_NEVER = "this check can never pass"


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
        if key not in KINDS:
            of_command = key in clauses.Command.__struct_fields__
            hint = "a command's fields go under 'commands'" if of_command else suggest(key, KINDS)
            reader.problem(item.line, f"unknown verify clause {key!r}", hint, "unknown_verify_clause")
    entries = []
    for key in filter(given.get, KINDS):
        for item in given[key].items:
            try:
                entries.append(_entry(reader, item, KINDS[key], name if given[key] is node else repr(key)))
            except Invalid:
                continue
    return tuple(entries)


def _entry(reader: Reader, node: Node, kind: type[clauses.Clause], name: str) -> Entry:
    if kind is clauses.Command:
        _refuse_misread(reader, node)
    clause = reader.read(node, kind, name)
    if not getattr(clause, "path", ".").strip():
        raise reader.problem(node.line, f"{kind.key!r} has a blank path")
    if getattr(clause, "env", None):
        reader.read(node.entries["env"], Environment, "'env'")
    return Entry(clause, reader, node.line)


def _refuse_misread(reader: Reader, command: Node) -> None:
    """Shell and YAML give different meanings to the same marks."""
    value, line = command.value, command.line
    if isinstance(value, list) or (isinstance(value, str) and value.startswith("-")):
        raise reader.problem(line, "YAML reads the [ ] of this command as a list", "put quotes around it")
    for key in value if isinstance(value, dict) else ():
        if " " in key:
            raise reader.problem(line, "YAML reads this command as a mapping", "put quotes around it")
        if key in KINDS:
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
        if type(clause) is not _ChangedPath:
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
    clause = entry.clause
    if isinstance(clause, clauses.Command):
        if "@" in "".join(words := (clause.exec or "", *clause.args, clause.cwd)):
            program, *args, cwd = (_word(entry, text, names) for text in words)
            clause = replace(clause, exec=clause.exec and program, args=tuple(args), cwd=cwd)
    elif isinstance(clause, clauses.PathClause):
        prefix, colon, path = clause.path.partition(":")
        if colon and prefix in names and clause.repo is None:
            clause = replace(clause, repo=prefix, path=path)
    elif clause.repo == "true":  # `repos_clean: true`
        return replace(clause, repo=None)
    return replace(clause, repo=_repository(entry, clause.repo, names)) if clause.repo else clause


def _word(entry: Entry, text: str, names: Mapping[str, str]) -> str:
    if text.startswith("@artifact:"):
        hint = "run the packet in a workspace that lists it under 'contracts.artifacts'"
        entry.reader.problem(entry.line, f"nothing has built {text!r}", hint, "unknown_artifact")
    name, slash, rest = text.removeprefix("@repo:").partition("/")
    return f"@repo:{_repository(entry, name, names)}{slash}{rest}" if text.startswith("@repo:") else text


def _repository(entry: Entry, name: str, names: Mapping[str, str]) -> str:
    if name not in names:
        entry.reader.problem(
            entry.line, f"unknown repository {name!r}", suggest(name, names), "unknown_verify_repo"
        )
    return names.get(name, name)


def _doubts(clause: clauses.Clause) -> Iterator[str]:
    """What is legal, but would spend repairs on a check that no work can pass, or check nothing."""
    if type(clause) is clauses.Command:
        if clause.stdout_matches is not None:
            yield from _bad_regexes([clause.stdout_matches])
        if (line := (clause.run or "").strip()) and "\n" not in line and ("'" in line or '"' in line):
            try:
                shlex.split(line)
            except ValueError:
                yield f"a quote is left open in {line!r}: YAML may have cut it at a ' #' or a comma"
        return
    if type(clause) is clauses.Glob:
        if clause.max_matches is not None and clause.max_matches < clause.min_matches:
            yield f"{_NEVER}: 'min_matches' is {clause.min_matches}, and 'max_matches' is lower"
        return
    if type(clause) is clauses.Matches:
        yield from _bad_regexes([clause.pattern])
    if type(clause) is clauses.SourceAbsent:
        yield from _bad_regexes(clause.patterns) if clause.patterns else [f"{_NEVER}: it names no pattern"]
    if "*" in (path := getattr(clause, "path", "")):
        yield f"{clause.key!r} takes the * in {path!r} literally; only 'glob' takes patterns"


def _bad_regexes(patterns: Iterable[str]) -> Iterator[str]:
    from treadle.checks.patterns import BadRegex, finder

    for pattern in patterns:
        try:
            finder(pattern)
        except BadRegex as error:
            yield f"{_NEVER}: {error}"
