"""`engines`."""

from treadle.api.engines import engine, engines
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused
from treadle.views.engines import description, listing


def engines_command(argv: list[str]) -> int:
    """List the agents with what each can do, or describe one.

    example: treadle engines describe gemini
    """
    parser = Parser("engines", engines_command.__doc__)
    parser.add_argument("action", nargs="?", choices=["list", "describe"], default="list")
    parser.add_argument("name", nargs="?", metavar="NAME", help="the agent to describe")
    args = parser.read(argv)
    if (args.action == "describe") != bool(args.name):
        raise Refused(Problem("name one agent to describe, or none", "treadle engines describe codex"))
    found = [engine(args.name)] if args.name else engines()
    if args.json:
        output.document(found[0]._asdict() if args.name else [one._asdict() for one in found])
    else:
        output.lines(description(found[0]) if args.name else listing(found))
    return 0
