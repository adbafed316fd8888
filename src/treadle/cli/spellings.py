"""The three tools' commands and flags, rewritten to ours."""

import os
from collections.abc import Callable

from treadle.cli import output
from treadle.plan.capabilities import TOOLS
from treadle.plan.errors import Problem, Refused, suggest

#: A command and its words, and apart from them its switches.
Words = tuple[list[str], dict[str, bool]]

#: The longest match wins.
_COMMANDS: dict[tuple[str, ...], list[str]] = {
    ("sequence", "cancel"): ["stop"],
    ("sequence", "list"): ["list"],
    ("sequence",): ["status"],
    ("sequences",): ["list"],
    ("workers",): ["list"],
    ("cancel",): ["stop"],
    ("control", "status"): ["status"],
    ("control", "log"): ["events", "--type", "control"],
    ("control", "events"): ["events"],
    ("control", "view"): ["view"],
    ("control", "steer"): ["steer"],
    ("control", "contract"): ["amend"],
    ("control", "amend"): ["amend"],
    ("control", "relax"): ["amend"],
    **{("workspace", name): [name] for name in ("start", "status", "watch", "stop")},
}
#: Flags that choose among values, and our words for each.
_CHOICES: dict[str, dict[str, list[str]]] = {
    "--template": {"codex": []},
    "--theme": {"default": [], "minimal": [], "loud": []},
    "--runtime-store": {"file": [], "memory": ["--embedded"], "noop": ["--embedded"]},
    "--committer": {"git": ["--commit"], "noop": ["--no-commit"]},
}
#: Their own flags are spelt like some of these, and mean something else; or their words are the user's.
_AS_TYPED = ("packet", "profile", "prompt", "repo", "agent-control", "launch", "queue")
#: These load a packet. For the others, a workspace stands for its latest run.
_TAKE_A_PACKET = ("run", "start", "plan", "validate", "verify")
#: These take that tool's defaults.
_FOLDER_COMMANDS = {"run-folder": "run", "validate-folder": "validate"}
_FLAGS = {"--engine": "--agent", "--folder": "--plan", "--provider": "--agent"}
_SAME = """--resume --fresh --require-clean-git --detach --dry-run --shared-context --rollback-on-failure
--render --events --follow --global --json --plain --parallel-worktrees"""
#: Each switch, and our words for it when it is true and when it is false.
_SWITCHES = {
    "--commit-each": ("--commit", "--no-commit"),
    "--include-specification": ("--include-specification", "--no-include-specification"),
    "--restart": ("--fresh", ""),
    "--no-resume": ("--fresh", ""),
    **dict.fromkeys(
        ("--checkpoint", "--compact", "--allow-concurrent-worktree", "--skip-preflight"), ("", "")
    ),
    **{flag: (flag, "") for flag in _SAME.split()},
}
_TRUTHS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_STARTS = ("--resume", "--fresh", "--restart", "--no-resume")


def invoked(argv: list[str]) -> list[str]:
    """The words of a whole command line. A link of a tool's name stands for `treadle as TOOL`."""
    name = os.path.basename(argv[0])
    return ["as", name, *argv[1:]] if name in TOOLS else argv[1:]


def rewrite(argv: list[str]) -> list[str]:
    if argv[:1] != ["as"]:
        return _rewrite(argv, lambda words, switches: (words, switches))
    from treadle.cli import as_tool

    tool, argv = "".join(argv[1:2]).replace("-", "_"), argv[2:]
    if tool not in TOOLS:
        raise Refused(Problem("write it as: treadle as TOOL COMMAND [ARGS]", suggest(tool, TOOLS)))
    if tool == "gremlins":
        return argv or ["fleet"]  # each of its words means the same here
    if tool == "prompt_runner":
        return as_tool.prompt_runner(rewrite(argv) or ["help"])
    words = _rewrite(argv, as_tool.promptgrinder) or ["help"]
    in_foreground = "run-folder" in argv and "--detach" not in words
    return words if in_foreground else as_tool.its_terminal(words)


def _rewrite(argv: list[str], with_defaults: Callable[[list[str], dict[str, bool]], Words]) -> list[str]:
    if argv[:1] and argv[0] in _AS_TYPED:
        return argv
    words, switches, rest = _split(argv)
    if not words:
        return []
    if words[0] == "sequence" and "current" in words:
        words.remove("current")
    for spelling, ours in _COMMANDS.items():
        if tuple(words[: len(spelling)]) == spelling:
            words = ours + words[len(spelling) :]
            break
    if words[0] == "control":
        raise Refused(
            Problem(
                "unknown control command",
                suggest("".join(words[1:2]), (k[1] for k in _COMMANDS if k[0] == "control")),
            )
        )
    words, switches = with_defaults(_with_workspace(words), switches)
    if words[0] in _FOLDER_COMMANDS:
        words, switches = _with_folder_settings(words, switches)
    if words[0] in ("status", "stop") and "--plan" in words:
        words.remove("--plan")
    if switches.get("--allow-concurrent-worktree"):
        output.note("warning: --allow-concurrent-worktree has no effect: a checkout has one run at a time")
    theirs = [word for flag, on in switches.items() if (word := _SWITCHES[flag][not on])]
    return [*words, *theirs, *rest]


def _split(argv: list[str]) -> tuple[list[str], dict[str, bool], list[str]]:
    """The other words under our names, the last value of each switch, and all from `--` on."""
    words: list[str] = []
    switches: dict[str, bool] = {}
    todo = argv[::-1]
    while todo and todo[-1] != "--":
        flag, equals, value = (word := todo.pop()).partition("=")
        if flag in _SWITCHES:
            if equals and value.lower() not in _TRUTHS:
                raise Refused(Problem(f"{flag} can be =true or =false, not {value!r}"))
            switches[flag] = not equals or _TRUTHS[value.lower()]
        elif flag in _CHOICES:
            value = value if equals or not todo else todo.pop()
            if value not in _CHOICES[flag]:
                raise Refused(Problem(f"{flag} can only be {' or '.join(map(repr, _CHOICES[flag]))}"))
            words += _CHOICES[flag][value]
        elif flag in (*_FLAGS, "--repo", "--resume-sequence", "--workspace", "--packet"):
            words += [_FLAGS.get(flag, flag), *([value] if equals else [])]
        else:
            words.append(word)
    return words, switches, todo[::-1]


def _with_workspace(words: list[str]) -> list[str]:
    """`--workspace FILE [--packet DIR]`, as the command's first operand."""
    if "--workspace" not in words:
        return words
    from treadle.api.find import find_workspace
    from treadle.journal.database import connect

    at = words.index("--workspace")
    if not (named := words[at + 1 : at + 2]):
        raise Refused(Problem("--workspace needs a manifest or an id"))
    with connect() as db:
        words = [words[0], find_workspace(db, named[0]).manifest, *words[1:at], *words[at + 2 :]]
    if "--packet" in words and words[0] not in _TAKE_A_PACKET:
        del words[(at := words.index("--packet")) : at + 2]
    return words


def _with_folder_settings(words: list[str], given: dict[str, bool]) -> Words:
    """Each key under `run_folder` is the default of the flag of that name."""
    from treadle.api.plans import run_folder_settings

    command, *words = words
    named = words[words.index("--repo") + 1 :][:1] if "--repo" in words else []
    settings = run_folder_settings(named[0] if named else None)
    adopts = ["--resume-sequence"] if "--resume-sequence" in words else []
    flags = [] if {"--commit", "--no-commit"} & {*words} else ["--commit-each"]
    flags.append("--require-clean-git")
    if command == "run-folder":
        flags += ["--detach", *(() if adopts or any(map(given.get, _STARTS)) else _STARTS)]
    switches = {flag: getattr(settings, flag[2:].replace("-", "_")) for flag in flags} | given
    if len(starts := [*filter(switches.get, _STARTS), *adopts]) > 1:
        raise Refused(Problem(f"use at most one of {' and '.join(starts)}"))
    return [
        _FOLDER_COMMANDS[command],
        *(["--repo", settings.repo] if settings.repo else []),
        *words,
    ], switches
