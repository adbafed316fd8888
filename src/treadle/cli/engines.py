"""`engines`."""

from treadle.api.engines import engine, engines
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused
from treadle.views.engines import description, listing


def engines_command(parser: Parser, argv: list[str]) -> int:
    """List the agents with what each can do, or describe one.

    example: treadle engines describe gemini
    """
    parser.add_argument("action", nargs="?", choices=["list", "describe"], default="list")
    parser.add_argument("name", nargs="?", metavar="NAME", help="the agent to describe")
    parser.repo()
    args = parser.read(argv)
    if (args.action == "describe") != bool(args.name):
        raise Refused(Problem("name one agent to describe, or none", "treadle engines describe codex"))
    if args.name:
        return output.show(args, one := engine(args.name, repo=args.repo), description(one))
    return output.show(args, found := engines(repo=args.repo), listing(found))
