"""`doctor`, `setup` and `defaults`."""

import sys
from argparse import Namespace

from treadle.api import setup
from treadle.api.aliases import make_aliases
from treadle.api.defaults import defaults
from treadle.api.doctor import TERMINALS, doctor
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused
from treadle.views import documents, machine


def doctor_command(argv: list[str]) -> int:
    """Check git, the state folder, the settings, each agent and the terminals. Exits 2 if not ready.

    example: treadle doctor
    """
    parser = Parser("doctor", doctor_command.__doc__)
    parser.repo()
    parser.add_argument("--terminal", choices=TERMINALS, help="a terminal that must work")
    parser.switch("--active", "really start each terminal")
    args = parser.read(argv)
    found = doctor(args.repo, args.terminal, args.active)
    if args.json:
        output.document(documents.plain(found))
    else:
        output.lines(machine.diagnosis(found))
    return 0 if found.ok else 2


def setup_command(argv: list[str]) -> int:
    """Make the state folder and your config file. It shows what it will write, and asks first.

    example: treadle setup --dry-run
    """
    parser = Parser("setup", setup_command.__doc__)
    parser.switch("--dry-run", "show what would be written, and stop")
    parser.switch("--yes", "write without asking")
    parser.switch("--non-interactive", "never ask: without --yes, write nothing")
    parser.switch("--replace", "start your config file anew; needs --backup")
    parser.switch("--backup", "keep the old one beside it")
    parser.switch("--aliases", "only link promptgrinder, prompt_runner and gremlins to treadle")
    args = parser.read(argv)
    if args.aliases:
        made = make_aliases(dry_run=args.dry_run)
        output.document(documents.plain(made)) if args.json else output.lines(map(str, made))
        return 0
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
    if args.json:
        output.document({"ok": True, "changed": changed, "mutations": documents.plain(todo)})
    elif todo:
        output.lines(["Done. Next: treadle demo" if changed else "Nothing was written."])
    return 0


def _agreed(args: Namespace) -> bool:
    if args.non_interactive or args.json or not sys.stdin.isatty():
        raise Refused(Problem("setup asks before it writes, and cannot ask here", "add --yes, or --dry-run"))
    output.write("Go ahead? [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def defaults_command(argv: list[str]) -> int:
    """Show each setting, where it comes from, and its value. Flags and a step's own keys win over these.

    example: treadle defaults --json
    """
    parser = Parser("defaults", defaults_command.__doc__)
    parser.repo()
    args = parser.read(argv)
    found = defaults(args.repo)
    if args.json:
        output.document({"defaults": documents.plain(found)})
    else:
        output.lines(machine.settings(found))
    return 0
