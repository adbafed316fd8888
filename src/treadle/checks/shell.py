"""Reading a check's command far enough to know which scripts it executes, and what it merely reads."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

_TOKEN = (
    r"""(?P<comment>#.*)|(?P<redirect>\d*[<>]+&?[\d-]*)|(?P<operator>&&|\|\||\$\(|[;|&\n()`])"""
    r"""|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\([A-Z_]+\)|\$(?!\()|[^\s;|&()<>`'"\\$])+"""
)
#: Words that stand before the program that is really run.
_WRAPPER = (
    r"\w+=.*|[\d.]+[smh]?|-.*|[!{]|if|then|else|do|env|exec|time|timeout|nice|command|xvfb-run"
    r"|uv|poetry|pipenv|pdm|hatch|bundle|npx|run"
)
_SHELLS = {"sh", "bash", "dash", "zsh", "source", "."}
_INTERPRETER = r"python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|elixir|java|\$.*"
_READERS = {
    "grep",
    "egrep",
    "fgrep",
    "rg",
    "test",
    "[",
    "[[",
    "cmp",
    "diff",
    "cat",
    "head",
    "tail",
    "wc",
    "ls",
    "jq",
}
_PASSERS = {"tee", "cat", "tail", "head"}


class Pipeline(NamedTuple):
    start: int
    end: int
    #: Each command's words, from its program on.
    commands: list[list[str]]
    #: Its output goes to something that judges it, so its first program is not the judge.
    judged: bool


def pipelines(line: str) -> list[Pipeline]:
    found: list[Pipeline] = []
    commands: list[list[str]] = [[]]
    start, captured, to_file, nested = 0, False, False, False
    for token in re.finditer(_TOKEN, f"{line}\n".replace("\\\n", "  ")):
        if token["operator"] == "|":
            commands.append([])
        elif token["operator"]:
            commands = [words for words in map(_unwrapped, commands) if words]
            judged = captured or nested or any(words[0] not in _PASSERS for words in commands[1:])
            found += [Pipeline(start, token.start(), commands, judged)] if commands else []
            nested = token[0] == "$(" or (token[0] == "`" and not nested)
            commands, start, captured, to_file = [[]], token.end(), False, False
        elif token["redirect"]:
            to_file = token[0] == ">"
        elif not token["comment"]:
            captured |= to_file and token[0] != "/dev/null"
            commands[-1] += [] if to_file else ["".join(shlex.split(token[0]))]
            to_file = False
    return found


def _unwrapped(words: list[str]) -> list[str]:
    while words and re.fullmatch(_WRAPPER, words[0]):
        words = words[1:]
    return words


def merely_reads(pipeline: Pipeline) -> bool:
    words = [word for command in pipeline.commands for word in command]
    return all(command[0] in _READERS for command in pipeline.commands) and not re.search(
        r"\$\(|`", "".join(words)
    )


def without(line: str, dropped: list[Pipeline]) -> str | None:
    """The line, less some of its pipelines. `None` if nothing is left of it."""
    if len(dropped) == len(pipelines(line)):
        return None
    if re.search(r"\|\||<<|[(){}`]|\b(if|while|until|for|case)\b", line):
        return line  # here a pipeline's result may decide what else runs
    for pipeline in reversed(dropped):
        line = f"{line[: pipeline.start]} true {line[pipeline.end :]}"
    return line


def selectors(words: list[str]) -> list[str]:
    """For each test or target that a command picks by name, a pattern that finds its definition."""
    program, *args = words
    if program in ("make", "just"):
        return [rf"^([^:#=]* )?{re.escape(name)}( [^:=]*)?:" for name in _make_goals(args)]
    if name := _npm_script(words):
        return [rf'"{re.escape(name)}" *:']
    names = [word.rpartition("::")[2].partition("[")[0] for word in args if "::" in word]
    for flag, after in pairwise(args):
        if flag in ("-k", "-run", "-t"):
            names += [name.strip("^$() ") for name in re.split(r" or | and |\|", after)]
    if not names and "unittest" in args:  # of dotted names, only those in a class are not whole files
        dotted = (word for word in args[args.index("unittest") + 1 :] if not word.startswith("-"))
        names = [word.rpartition(".")[2] if re.search(r"\.[A-Z]", word) else "" for word in dotted]
    return names if all(re.fullmatch(r"\w+", name) for name in names) else []


def scripts(line: str, root: Path, cwd: str) -> set[str]:
    """The repository's files that a shell line executes: itself, or through make, npm or another script."""
    found: set[str] = set()
    _follow(line, root, cwd, found, depth=0)
    return found


def _follow(line: str, root: Path, cwd: str, found: set[str], depth: int) -> None:
    for pipeline in pipelines(line) if depth < 5 else ():
        words = pipeline.commands[0]
        if words[0] == "cd":
            cwd = os.path.join(cwd, *words[1:2])
        if words[0] in _SHELLS and re.fullmatch(r"-[a-z]*c", "".join(words[1:2])):
            _follow("".join(words[2:3]), root, cwd, found, depth)
        for inner in _inner_lines(words, root / cwd):
            _follow(inner, root, cwd, found, depth + 1)
        for word in _executed(words):
            path = os.path.normpath(os.path.join(cwd, word))
            # Of the programs that a script runs, all but other shell scripts are what it checks.
            if path in found or pipeline.judged or (depth and not path.endswith(".sh")):
                continue
            found.add(path)
            text = text_of(root / path)
            if path.endswith(".sh") or words[0] in _SHELLS or re.match(r"#!.*sh\b", text):
                _follow(text, root, cwd, found, depth + 1)


def _executed(words: list[str]) -> list[str]:
    program, *args = words
    name = os.path.basename(program)
    if name in _SHELLS or re.fullmatch(_INTERPRETER, name):
        operands = [word for word in args if not word.startswith("-") and word != "pipefail"]
        inline = r"-[a-z]*c" if name in _SHELLS else r"-[cme]"
        return [] if re.fullmatch(inline, "".join(args[:1])) else operands[:1]
    return [program] if "/" in program else []


def _inner_lines(words: list[str], folder: Path) -> Iterator[str]:
    program, *args = words
    if program in ("make", "$(MAKE)"):
        yield from _recipes(
            "".join(text_of(folder / name) for name in ("GNUmakefile", "Makefile")), _make_goals(args)
        )
    elif name := _npm_script(words):
        with suppress(ValueError, LookupError, TypeError):
            listed = json.loads(text_of(folder / "package.json"))["scripts"]
            yield from (str(listed[key]) for key in (f"pre{name}", name, f"post{name}") if key in listed)


def _make_goals(args: list[str]) -> list[str]:
    pairs = pairwise(["", *args])
    return [
        word for before, word in pairs if re.fullmatch(r"[^-\d][^=]*", word) and before not in ("-C", "-f")
    ]


def _recipes(makefile: str, goals: list[str]) -> Iterator[str]:
    rules = re.findall(
        r"(?m)^([^\s#.:=][^:=\n]*):(?!=)([^;\n]*);?(.*\n?(?:\t.*\n?)*)", makefile.replace("\\\n", " ")
    )
    wanted = goals or [rule[0].split()[0] for rule in rules[:1]]
    for goal in wanted:  # which grows
        for targets, needs, recipe in rules:
            if goal in targets.split():
                wanted += [need for need in dict.fromkeys(needs.split()) if need not in wanted]
                yield re.sub(r"(?m)^\s*[@+-]*", "", recipe)


def _npm_script(words: list[str]) -> str | None:
    names = [word for word in words[1:] if not word.startswith("-") and word not in ("run", "run-script")]
    return names[0] if words[0] in ("npm", "pnpm", "yarn") and names else None


def text_of(path: Path) -> str:
    """Empty unless it is a small file. A word from a command may be too long for a file's name."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < 1 << 20:
            return path.read_text(errors="replace")
    return ""
