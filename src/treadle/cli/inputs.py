"""A pipeline's inputs are flags of its own, so they are taken out before the others are read."""

from pathlib import Path

from treadle.plan.errors import Problem, Refused
from treadle.plan.naming import is_pipeline


def gathered(argv: list[str]) -> list[str]:
    """`argv`, with each input as `--input=KEY=VALUE`."""
    free = [word for before, word in zip(["", *argv], argv, strict=False) if word[:1] != "-" != before[:1]]
    if not (words := [word for word in free[:1] or argv if word[:1] != "-" and is_pipeline(Path(word))]):
        return argv
    from treadle.api.pipelines import inputs_of

    repo = next((argv[at + 1] for at, word in enumerate(argv[:-1]) if word == "--repo"), None)
    flags = next(
        filter(None, (inputs_of(word, repo if repo and Path(repo).is_dir() else None) for word in words)), {}
    )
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
