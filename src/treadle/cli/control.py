"""`steer`, `amend` and `view`."""

from functools import partial

import treadle
from treadle.api import steering
from treadle.cli import output
from treadle.cli.flags import add_detail
from treadle.cli.parser import Parser
from treadle.plan.detail import Detail
from treadle.plan.errors import Problem, Refused


def steer_command(parser: Parser, argv: list[str]) -> int:
    """Interrupt the agent, and have it go on in the same conversation with your text.

    example: treadle steer "Use the parser that is there already"
    """
    parser.run()
    parser.add_argument("text", metavar="TEXT")
    parser.option("--step", "which, where several are running")
    parser.option("--author")
    args = parser.read(argv)
    request = steering.steer(args.run, args.text, step=args.step, author=args.author, repo=args.repo)
    return output.show(args, request, [f"Steered {request.step}."])


def amend_command(parser: Parser, argv: list[str]) -> int:
    """Add checks to a step or drop some, for this run. With neither, show its contract.

    example: treadle amend 02 --add-command "make lint" --reason "style counts"
    """
    parser.run()
    parser.add_argument("step", metavar="STEP")
    many = partial(parser.option, action="append", default=[])
    many("--add-file PATH", "a file that must exist")
    many("--add-command COMMAND", "a shell command that must pass")
    many("--add-path PATH", "a path for changed_paths_only")
    many("--drop CLAUSE", "drop a whole clause; the proof is then edited-checks")
    parser.switch("--confirm", "needed with --drop")
    parser.switch("--persist", "edit the step's file too")
    parser.option("--reason", default="")
    parser.option("--author")
    args = parser.read(argv)
    given = {key: getattr(args, key) for key in ("add_file", "add_command", "add_path", "drop")}
    if args.drop and not args.confirm:
        raise Refused(Problem("dropping a clause weakens the step's proof", "add --confirm"))
    if any(given.values()) or args.reason:
        how = {key: getattr(args, key) for key in ("reason", "persist", "author", "repo")}
        found = treadle.amend(args.run, args.step, **given, **how)
    else:
        found = treadle.contract(args.run, args.step, repo=args.repo)
    lines = [f"{'+' if check in found.added else ' '} {check}" for check in found.checks]
    lines += [f"- {check}" for check in found.dropped]
    lines += [f"{one.time} {one.author}, {one.timing}: {one.text} ({one.reason})" for one in found.amendments]
    return output.show(args, found, lines or [f"{found.step} has no checks"])


def view_command(parser: Parser, argv: list[str]) -> int:
    """Change how much a live run shows in its terminal.

    example: treadle view --log-mode studio --diff full
    """
    parser.run()
    add_detail(parser)
    args = parser.read(argv)
    given = {key: value for key in Detail._fields if (value := getattr(args, key))}
    request = steering.set_detail(args.run, repo=args.repo, **given)
    return output.show(args, request, [f"It now shows: {request.text}"])
