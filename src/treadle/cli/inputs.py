"""A pipeline's inputs are flags of its own, so they are taken out before the others are read."""

import os
from pathlib import Path

from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused
from treadle.plan.naming import is_pipeline


def _after(flag: str, argv: list[str]) -> str | None:
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return next((words[at + 1] for at, word in enumerate(words[:-1]) if word == flag), None)


def named_repo(argv: list[str]) -> str | None:
    """Where `--repo` names no folder, it may be an input."""
    return repo if (repo := _after("--repo", argv)) and os.path.isdir(repo) else None


def gathered(argv: list[str]) -> list[str]:
    """`argv`, with each input as `--input=KEY=VALUE`."""
    free = [word for before, word in zip(["", *argv], argv, strict=False) if word[:1] != "-" != before[:1]]
    named = _after("--graft", argv) or _after("--pipeline", argv)
    words = [named] if named else [w for w in free[:1] or argv if w[:1] != "-" and is_pipeline(Path(w))]
    if not words:
        return argv
    from treadle.api.pipelines import inputs_of

    flags = next(filter(None, (inputs_of(word, named_repo(argv)) for word in words)), {})
    Parser.inputs = (*flags,)
    rest, found = argv[::-1], []
    while rest:
        flag, equals, value = (word := rest.pop()).partition("=")
        flag = "--instructions" if flag == "-c" else flag.replace("_", "-")
        if flag not in flags:
            found.append(word)
        elif equals or rest:
            found.append(f"--input={flags[flag]}={value if equals else rest.pop()}")
        else:
            raise Refused(Problem(f"{flag} needs a value"))
    return found
