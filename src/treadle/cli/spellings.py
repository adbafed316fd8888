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
#: These load a packet. For the others, a workspace stands for its latest run.
_TAKE_A_PACKET = ("run", "start", "plan", "validate", "verify", "repair", "list")
_TAKE_A_WORKSPACE = (*_TAKE_A_PACKET, "resume", "status", "stop", "watch", "events", "view", "steer", "amend")
#: These take that tool's defaults.
_FOLDER_COMMANDS = {"run-folder": "run", "validate-folder": "validate"}
_RUNNING = ("run", "start", "plan", "validate", "verify", "resume", "repair", *_FOLDER_COMMANDS)
#: Their words are the user's, whatever they look like.
_AS_TYPED = ("launch", "queue")
#: These may come before the command.
_GLOBAL = ("--json", "--plain", "--compact", "--theme")
#: Flags with a value: our name for each, and the commands that have it. To any other it is just a word.
_FLAGS: dict[str, tuple[str, tuple[str, ...]]] = {
    "--engine": ("--agent", _RUNNING),
    "--provider": ("--agent", _RUNNING),
    "--folder": ("--plan", ("list", "status", "stop")),
    "--repo": ("--repo", tuple(_FOLDER_COMMANDS)),
    "--resume-sequence": ("--resume-sequence", tuple(_FOLDER_COMMANDS)),
    "--workspace": ("--workspace", _TAKE_A_WORKSPACE),
    "--packet": ("--packet", _TAKE_A_WORKSPACE),
}
#: Flags that choose among values, and our words for each.
_CHOICES: dict[str, dict[str, list[str]]] = {
    "--template": {"codex": []},
    "--theme": {"default": [], "minimal": [], "loud": []},
    "--runtime-store": {"file": [], "memory": ["--embedded"], "noop": ["--embedded"]},
    "--committer": {"git": ["--commit"], "noop": ["--no-commit"]},
}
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
        return rewrite(argv)  # each of its words means the same here
    if tool == "prompt_runner":
        return as_tool.prompt_runner(rewrite(argv) or ["help"])
    words = _rewrite(argv, as_tool.promptgrinder) or ["help"]
    in_foreground = "run-folder" in argv and "--detach" not in words
    return words if in_foreground else as_tool.its_terminal(words)


def _rewrite(argv: list[str], with_defaults: Callable[[list[str], dict[str, bool]], Words]) -> list[str]:
    argv = _command_first(argv)
    if not argv or argv[0].startswith("-") or argv[0] in _AS_TYPED:
        return argv
    if argv[0] in ("sequence", "control", "workspace"):
        argv[1:] = _command_first(argv[1:])
    if argv[0] == "sequence" and "current" in argv:
        argv.remove("current")
    for spelling, ours in _COMMANDS.items():
        if tuple(argv[: len(spelling)]) == spelling:
            argv = ours + argv[len(spelling) :]
            break
    if argv[0] == "control":
        known = (spelling[1] for spelling in _COMMANDS if spelling[0] == "control")
        raise Refused(Problem("write it as: treadle control COMMAND", suggest("".join(argv[1:2]), known)))
    if argv[0] in ("run", "validate", "plan") or (argv[0] == "resume" and "--graft" in " ".join(argv)):
        from treadle.cli.inputs import gathered

        argv = [argv[0], *gathered(argv[1:])]  # first, since an input may be called `engine` or `theme`
    words, switches, rest = _split(argv)
    words, switches = with_defaults(_with_workspace(words), switches)
    if words[0] in _FOLDER_COMMANDS:
        words, switches = _with_folder_settings(words, switches)
    if words[0] in ("status", "stop") and "--plan" in words:
        words.remove("--plan")
    if switches.get("--allow-concurrent-worktree"):
        output.note("warning: --allow-concurrent-worktree has no effect: a checkout has one run at a time")
    return [*words, *_ours(switches), *rest]


def _command_first(argv: list[str]) -> list[str]:
    """The flags that came before the command go after it."""
    at = 0
    while argv[at:] and argv[at].partition("=")[0] in _GLOBAL:
        at += 1 + (argv[at] == "--theme")
    end = argv.index("--", at) if "--" in argv[at:] else len(argv)
    _, switches, _ = _split(["", *argv[:at]])
    return [*argv[at:end], *_ours(switches), *argv[end:]]


def _ours(switches: dict[str, bool]) -> list[str]:
    return [word for flag, on in switches.items() if (word := _SWITCHES[flag][not on])]


def _split(argv: list[str]) -> tuple[list[str], dict[str, bool], list[str]]:
    """The other words under our names, the last value of each switch, and all from `--` on."""
    words: list[str] = []
    switches: dict[str, bool] = {}
    todo = argv[::-1]
    while todo and todo[-1] != "--":
        flag, equals, value = (word := todo.pop()).partition("=")
        if flag in _FLAGS and argv[0] in _FLAGS[flag][1]:
            words += [_FLAGS[flag][0], *([value] if equals else [])]
        elif len(word.split()) > 1:  # a sentence, though it may begin like a flag
            words.append(word)
        elif flag in _SWITCHES:
            if equals and value.lower() not in _TRUTHS:
                raise Refused(Problem(f"{flag} can be =true or =false, not {value!r}"))
            switches[flag] = not equals or _TRUTHS[value.lower()]
        elif flag in _CHOICES and (flag in _GLOBAL or argv[0] in _RUNNING):
            value = value if equals or not todo else todo.pop()
            if value not in _CHOICES[flag]:
                raise Refused(Problem(f"{flag} can only be {' or '.join(map(repr, _CHOICES[flag]))}"))
            words += _CHOICES[flag][value]
        else:
            words.append(word)
    return words, switches, todo[::-1]


def _with_workspace(words: list[str]) -> list[str]:
    """`--workspace FILE [--packet DIR]`, as the command's first operand."""
    if "--workspace" not in words or words[0] not in _TAKE_A_WORKSPACE:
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
    from treadle.api.find import project_folder
    from treadle.api.settings import promptgrinders

    command, *words = words
    named = words[words.index("--repo") + 1 :][:1] if "--repo" in words else []
    settings = promptgrinders(project_folder(named[0] if named else None)).run_folder
    adopts = ["--resume-sequence"] if "--resume-sequence" in words else []
    flags = [] if {"--commit", "--no-commit"} & {*words} else ["--commit-each"]
    flags.append("--require-clean-git")
    if command == "run-folder":
        flags += ["--detach", *(() if adopts or any(map(given.get, _STARTS)) else _STARTS)]
    switches = {flag: getattr(settings, flag[2:].replace("-", "_")) for flag in flags} | given
    if len(starts := [*filter(switches.get, _STARTS), *adopts]) > 1:
        raise Refused(Problem(f"use at most one of {' and '.join(starts)}"))
    repo = ["--repo", settings.repo] if settings.repo else []
    return [_FOLDER_COMMANDS[command], *repo, *words], switches
