"""PromptGrinder's commands and flags, rewritten to ours."""

import re

from treadle.cli import output
from treadle.plan.errors import Problem, Refused

#: The longest match wins.
_COMMANDS = {
    ("sequence", "cancel"): ["stop"],
    ("sequence", "current"): ["status"],
    ("sequence", "list"): ["list"],
    ("sequence",): ["status"],
    ("sequences",): ["list"],
    ("workers",): ["list"],
    ("cancel",): ["stop"],
    ("validate-folder",): ["validate"],
}
_FLAGS = {
    "--engine": "--agent",
    "--restart": "--fresh",
    "--no-resume": "--fresh",
    "--commit-each": "--commit",
    "--folder": "--plan",
}
#: What `=false` means, where it does not mean leaving the flag out.
_OPPOSITES = {"--commit": "--no-commit", "--network": "--no-network"}
#: Flags that ask for what treadle does anyway, and how many values each takes.
_NEEDLESS = {"--checkpoint": 0, "--compact": 0, "--theme": 1, "--allow-concurrent-worktree": 0}
_STARTS = ("--resume", "--fresh", "--restart", "--no-resume", "--resume-sequence")


def rewrite(argv: list[str]) -> list[str]:
    words, declined = _flags(argv)
    early = 0
    while words[early : early + 1] in (["--json"], ["--plain"]):  # global flags may come first
        early += 1
    words = words[early:] + words[:early] if words[early:] else []
    for spelling, ours in _COMMANDS.items():
        if tuple(words[: len(spelling)]) == spelling:
            words = ours + words[len(spelling) :]
            break
    if words[:1] == ["run-folder"]:
        return _run_folder(words[1:], declined, argv)
    if words[:1] == ["status"] and "--plan" in words:
        words.remove("--plan")
    return words


def _flags(argv: list[str]) -> tuple[list[str], set[str]]:
    """The words under our names, and the flags that were given as `=false`."""
    words, declined, todo = [], set(), argv[::-1]
    while todo and todo[-1] != "--":
        flag, equals, value = (word := todo.pop()).partition("=")
        if not flag.startswith("--"):
            words.append(word)
            continue
        flag = _FLAGS.get(flag, flag)
        if flag == "--template":
            if (value or "".join(todo[-1:])) != "codex":
                raise Refused(Problem("--template can only be 'codex'"))
            del todo[len(todo) - (not equals) :]
        elif flag in _NEEDLESS:
            del todo[len(todo) - (0 if equals else _NEEDLESS[flag]) :]
            if flag == "--allow-concurrent-worktree":
                output.note(f"warning: {flag} has no effect: a checkout has one run at a time")
        elif value not in ("true", "false") or flag == "--verify":
            words += (
                [flag] if not equals else [flag, value] if re.match(r"[^-]", value) else [f"{flag}={value}"]
            )
        elif value == "true":
            words.append(flag)
        else:
            declined.add(flag)
            words += [_OPPOSITES[flag]] if flag in _OPPOSITES else []
    return words + todo[::-1], declined


def _run_folder(words: list[str], declined: set[str], argv: list[str]) -> list[str]:
    """`run`, with that tool's defaults: it commits only with `commit_each`."""
    from treadle.api.plans import run_folder_settings

    starts = [
        word for word in argv if word.removesuffix("=true") in _STARTS or word.startswith(f"{_STARTS[-1]}=")
    ]
    if len(starts) > 1:
        raise Refused(Problem(f"use at most one of {' and '.join(starts)}"))
    named = words[words.index("--repo") + 1 :][:1] if "--repo" in words else []
    settings = run_folder_settings(named[0] if named else None)
    defaults = {
        "--no-commit": not settings.commit_each,
        "--require-clean-git": settings.require_clean_git,
        "--detach": settings.detach,
        "--fresh": not starts and (settings.fresh or settings.restart or settings.no_resume),
        "--resume": not starts and settings.resume,
    }
    first = [flag for flag, wanted in defaults.items() if wanted and flag not in declined]
    return ["run", *first, *(["--repo", settings.repo] if settings.repo else []), *words]
