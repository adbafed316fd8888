"""`doctor`, `setup` and `defaults`."""

import sys
from argparse import Namespace

from treadle.api import setup
from treadle.api.aliases import make_aliases
from treadle.api.defaults import defaults
from treadle.api.doctor import TERMINALS, doctor
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.journal.records import plain
from treadle.plan.errors import Problem, Refused
from treadle.views import machine


def doctor_command(parser: Parser, argv: list[str]) -> int:
    """Check git, the state folder, the settings, each agent and the terminals. Exits 2 if not ready.

    example: treadle doctor
    """
    parser.repo()
    parser.option("--terminal", "a terminal that must work", choices=TERMINALS)
    parser.switch("--active", "really start each terminal")
    args = parser.read(argv)
    found = doctor(args.repo, args.terminal, args.active)
    return output.show(args, found, machine.diagnosis(found), 0 if found.ok else 2)


def setup_command(parser: Parser, argv: list[str]) -> int:
    """Make the state folder and your config file. It shows what it will write, and asks first.

    example: treadle setup --dry-run
    """
    parser.switch("--dry-run", "show what would be written, and stop")
    parser.switch("--yes", "write without asking")
    parser.switch("--non-interactive", "never ask: without --yes, write nothing")
    parser.switch("--replace", "start your config file anew; needs --backup")
    parser.switch("--backup", "keep the old one beside it")
    parser.switch("--aliases", "only link promptgrinder, prompt_runner and gremlins to treadle")
    args = parser.read(argv)
    if args.aliases:
        made = make_aliases(dry_run=args.dry_run)
        return output.show(args, made, map(str, made))
    if args.replace and not args.backup:
        raise Refused(Problem("--replace would lose your config file", "add --backup"))
    found = doctor()
    todo = setup.mutations(found, args.replace)
    if not args.json:
        plan = ["Setting up will:", *machine.mutations(todo)] if todo else ["There is nothing to set up."]
        output.lines([*machine.diagnosis(found), "", *plan])
    changed = bool(todo) and not args.dry_run and (args.yes or _agreed(args))
    if changed:
        setup.apply(todo)
    done = ["Done. Next: treadle demo" if changed else "Nothing was written."] if todo else []
    return output.show(args, {"ok": True, "changed": changed, "mutations": plain(todo)}, done)


def _agreed(args: Namespace) -> bool:
    if args.non_interactive or args.json or not sys.stdin.isatty():
        raise Refused(Problem("setup asks before it writes, and cannot ask here", "add --yes, or --dry-run"))
    return output.agrees("Go ahead?")


def defaults_command(parser: Parser, argv: list[str]) -> int:
    """Show each setting, where it comes from, and its value. Flags and a step's own keys win over these.

    example: treadle defaults --json
    """
    parser.repo()
    args = parser.read(argv)
    found = defaults(args.repo)
    return output.show(args, {"defaults": plain(found)}, machine.settings(found))
