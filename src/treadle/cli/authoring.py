"""The commands that write packets: `init`, `profile`, `template`, `repo`, `prompt` and `checklist`."""

import sys
from argparse import BooleanOptionalAction, Namespace
from collections.abc import Iterable
from typing import Any

from treadle.api import scaffold
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused

#: Each flag, its type, and the manifest's key that it sets.
_KEYS: dict[str, tuple[type, str]] = {
    "--provider": (str, "provider"),
    "--model": (str, "model"),
    "--reasoning": (str, "reasoning_effort"),
    "--permission": (str, "permission_mode"),
    "--prompt-template": (str, "prompt_template"),
    "--cli-confirmation": (str, "cli_confirmation"),
    "--resume-attempts": (int, "recovery.resume_attempts"),
    "--retry-attempts": (int, "recovery.retry.max_attempts"),
    "--retry-base-delay-ms": (int, "recovery.retry.base_delay_ms"),
    "--retry-max-delay-ms": (int, "recovery.retry.max_delay_ms"),
    "--retry-jitter": (bool, "recovery.retry.jitter"),
    "--auto-repair": (bool, "recovery.repair.enabled"),
    "--repair-attempts": (int, "recovery.repair.max_attempts"),
}


def add_key_flags(parser: Parser) -> None:
    for flag, (kind, key) in _KEYS.items():
        how: dict[str, Any] = (
            {"action": BooleanOptionalAction} if kind is bool else {"type": kind, "metavar": "VALUE"}
        )
        parser.add_argument(flag, dest=key, help=f"sets {key}", **how)


def given_keys(args: Namespace) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for _, key in _KEYS.values():
        if (value := getattr(args, key)) is not None:
            *parents, last = key.split(".")
            nest = keys
            for parent in parents:
                nest = nest.setdefault(parent, {})
            nest[last] = value
    return keys


def show(items: Iterable[object], args: Namespace, verb: str = "wrote ") -> int:
    if args.json:
        output.document([str(item) for item in items])
    else:
        output.lines(f"{verb}{item}" for item in items)
    return 0


def init_command(argv: list[str]) -> int:
    """Make the config home for packets, with two profiles. Packets also run without it.

    example: treadle init --default-profile simulated-default
    """
    parser = Parser("init", init_command.__doc__)
    parser.add_argument("--default-profile", metavar="NAME", default="codex-default")
    args = parser.read(argv)
    return show(scaffold.init(args.default_profile), args)


def profile_command(argv: list[str]) -> int:
    """List the profiles, or make one.

    example: treadle profile new quick --provider claude --model haiku
    """
    parser = Parser("profile", profile_command.__doc__)
    parser.add_argument("action", choices=("list", "new"))
    parser.add_argument("name", nargs="?", metavar="NAME")
    parser.add_argument("--tools", metavar="A,B", help="sets allowed_tools")
    add_key_flags(parser)
    args = parser.read(argv)
    if args.action == "list":
        return show(scaffold.profiles(), args, "")
    if not args.name:
        raise Refused(Problem("the profile needs a name"))
    tools = {"allowed_tools": _commas(args.tools)} if args.tools else {}
    return show([scaffold.new_profile(args.name, **given_keys(args), **tools)], args)


def template_command(argv: list[str]) -> int:
    """List the templates for new prompts.

    example: treadle template list
    """
    parser = Parser("template", template_command.__doc__)
    parser.add_argument("action", choices=("list",))
    parser.add_argument("packet", nargs="?", default=".", metavar="PACKET")
    args = parser.read(argv)
    return show(sorted(scaffold.templates(args.packet)), args, "")


def repo_command(argv: list[str]) -> int:
    """Add a repository to a packet's manifest.

    example: treadle repo add site ../site --packet garden --default
    """
    parser = Parser("repo", repo_command.__doc__)
    parser.add_argument("action", choices=("add",))
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("path", metavar="PATH")
    parser.packet()
    parser.switch("--default", "make it the default repository")
    args = parser.read(argv)
    return show([scaffold.add_repo(args.name, args.path, args.packet, default=args.default)], args)


def prompt_command(argv: list[str]) -> int:
    """Add a prompt to a packet, from a template.

    example: treadle prompt new 02 --name "List the beds" --packet garden
    """
    parser = Parser("prompt", prompt_command.__doc__)
    parser.add_argument("action", choices=("new",))
    parser.add_argument("id", metavar="ID")
    parser.packet()
    parser.add_argument("--phase", type=int, default=1)
    parser.add_argument("--targets", metavar="A,B", default="", help="(default: the default repository)")
    for flag in ("--name", "--commit", "--template"):
        parser.add_argument(flag)
    args = parser.read(argv)
    keys = {key: getattr(args, key) for key in ("name", "phase", "commit", "template")}
    return show([scaffold.new_prompt(args.id, args.packet, targets=_commas(args.targets), **keys)], args)


def checklist_command(argv: list[str]) -> int:
    """Write each prompt's contract beside it, as a checklist.

    example: treadle checklist sync garden
    """
    parser = Parser("checklist", checklist_command.__doc__)
    parser.add_argument("action", choices=("sync",))
    parser.add_argument("packet", nargs="?", default=".", metavar="PACKET")
    args = parser.read(argv)
    synced = scaffold.sync_checklists(args.packet)
    output.lines((f"warning: {warning}" for warning in synced.warnings), sys.stderr)
    return show(synced.written, args)


def _commas(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
