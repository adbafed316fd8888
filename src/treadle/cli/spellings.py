"""PromptGrinder's and Prompt Runner's commands and flags, rewritten to ours."""

from treadle.cli import output
from treadle.plan.errors import Problem, Refused, suggest

#: The longest match wins.
_COMMANDS = {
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
}
#: Prompt Runner's names for what this version can do.
CAPABILITIES = [
    "cli.strict_options",
    *(f"selector.{name}" for name in ("explicit_many", "remaining", "lower_bound", "upper_bound")),
    *(f"verifier.{name}" for name in ("argv", "typed_faults", "read_only")),
    "events.append_only",
    "sessions.owner_scoped",
    "agent_control.linear",
    "completion.agent_owned",
]
#: Flags that choose among values, and our words for each.
_CHOICES: dict[str, dict[str, list[str]]] = {
    "--template": {"codex": []},
    "--theme": {"default": [], "minimal": [], "loud": []},
    "--runtime-store": {"file": [], "memory": ["--embedded"], "noop": ["--embedded"]},
    "--committer": {"git": ["--commit"], "noop": ["--no-commit"]},
}
#: Their own flags are spelt like some of the above, and mean something else.
_AS_TYPED = ("packet", "profile", "prompt", "repo", "agent-control")
_LATER = ("workspace", "start")
#: These take that tool's defaults.
_FOLDER_COMMANDS = {"run-folder": "run", "validate-folder": "validate"}
_FLAGS = {"--engine": "--agent", "--folder": "--plan", "--provider": "--agent"}
_SAME = """--resume --fresh --require-clean-git --detach --dry-run --shared-context --rollback-on-failure
--render --events --follow --global --json --plain"""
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


def rewrite(argv: list[str]) -> list[str]:
    if argv[:1] and argv[0] in _AS_TYPED:
        return argv
    words, switches, rest = _split(argv)
    if not words:
        return []
    if words[0] in _LATER or "--workspace" in words:
        raise Refused(
            Problem("workspaces are not supported by this version of treadle", "to detach, use: run --detach")
        )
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
        elif flag in (*_FLAGS, "--repo", "--resume-sequence"):
            words += [_FLAGS.get(flag, flag), *([value] if equals else [])]
        else:
            words.append(word)
    return words, switches, todo[::-1]


def _with_folder_settings(words: list[str], given: dict[str, bool]) -> tuple[list[str], dict[str, bool]]:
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
