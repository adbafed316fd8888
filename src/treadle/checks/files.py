"""The clauses that look at files. Each function returns why its clause fails, or `None`."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wcmatch import glob

from treadle.checks.patterns import BadRegex, finder
from treadle.plan import clauses
from treadle.plan.errors import some

_PRUNED = {".git", "_build", "deps", "node_modules", ".elixir_ls", "cover"}


def judge(clause: clauses.PathClause, base: Path, seconds: float) -> str | None:
    path = base / os.path.expanduser(clause.path)
    try:
        match clause:
            case clauses.FileExists():
                return None if path.exists() else "it does not exist"
            case clauses.FileAbsent():
                return "it exists" if os.path.lexists(path) else None
            case clauses.Contains():
                return None if clause.text in _text(path) else "the text is not in the file"
            case clauses.Matches():
                return None if finder(clause.pattern, seconds)(_text(path)) else "nothing matches"
            case clauses.Doc():
                return _doc(clause, _text(path))
            case clauses.Json():
                from treadle.checks import data

                return data.judge(clause, _text(path))
            case clauses.Glob():
                return _glob(clause, base)
            case clauses.SourceAbsent():
                return _source_absent(clause, path, base, seconds)
    except BadRegex as error:
        return str(error)
    except OSError as error:
        return f"cannot read it: {error.strerror or error}"
    raise AssertionError(clause)


def _text(path: Path) -> str:
    if path.exists() and not path.is_file():  # a pipe would never end
        raise OSError("it is not a regular file")
    return path.read_text("utf-8-sig", errors="replace")


def _doc(clause: clauses.Doc, text: str) -> str | None:
    if not text.strip():
        return "it is blank"
    flaws = [f"it lacks {section!r}" for section in clause.requires_sections if section not in text]
    for marker in clause.forbids_markers:
        if found := re.search(rf"(?m)^[ \t]*(?:[-*+][ \t]+|#+[ \t]*)?{re.escape(marker)}(?!\w)", text):
            line = text.count("\n", 0, found.start()) + 1
            flaws.append(f"line {line} starts with {marker}")
    return "\n".join(flaws) or None


def _glob(clause: clauses.Glob, base: Path) -> str | None:
    # For wcmatch, `docs/**` would count `docs` itself.
    pattern = f"{clause.path}/*" if clause.path.endswith("/**") else clause.path
    found = glob.glob(pattern, root_dir=base, flags=glob.GLOBSTAR | glob.BRACE | glob.GLOBTILDE, limit=0)
    if len(found) < clause.min_matches:
        return f"{len(found)} paths match, and at least {clause.min_matches} must"
    if clause.max_matches is not None and len(found) > clause.max_matches:
        return f"{len(found)} paths match, and at most {clause.max_matches} may: {some(found)}"
    empty = [name for name in found if not ((base / name).is_file() and (base / name).stat().st_size)]
    return f"empty, or not a file: {some(empty)}" if clause.non_empty and empty else None


def _source_absent(clause: clauses.SourceAbsent, path: Path, base: Path, seconds: float) -> str | None:
    if not clause.patterns:
        return "it names no pattern"
    if not path.exists():
        return "the path does not exist"
    finders = [finder(pattern, seconds) for pattern in clause.patterns]
    hits = [
        f"{os.path.relpath(file, base)}:{number}: {line.strip()}"
        for file in _sources(clause, path)
        for number, line in enumerate(io.StringIO(_text(file)), 1)
        if any(find(line.removesuffix("\n")) for find in finders)
    ]
    return "\n".join(hits) or None


def _sources(clause: clauses.SourceAbsent, path: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:  # what cannot be read is not known to be clean
        raise error

    if not path.is_dir():
        yield path
        return
    for parent, folders, names in os.walk(path, onerror=fail):
        folders[:] = sorted(name for name in folders if name not in _PRUNED and name not in clause.prune)
        for name in sorted(names):
            wanted = name.endswith(clause.extensions or "") and name not in (".git", *clause.prune)
            if wanted and Path(parent, name).is_file():
                yield Path(parent, name)
