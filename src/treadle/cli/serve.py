"""`serve`."""

from functools import partial

from treadle.api.cluster import aserve
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.process.signals import run_until_signal


def serve_command(parser: Parser, argv: list[str]) -> int:
    """Make this machine a worker: run the agents and checks that runs with --cluster send.

    Whoever can reach the server can run commands here, with your rights and logins.

    example: treadle serve --cluster build.internal:7233 -j 4
    """
    parser.option("--cluster HOST:PORT", "the Temporal server", required=True)
    parser.option("-j --jobs N", "how many jobs at once", type=int, default=1)
    parser.option("--name", "what runs call this worker (default: the host's name)")
    args = parser.read(argv)
    run_until_signal(aserve(args.cluster, jobs=args.jobs, name=args.name, say=partial(output.stamped, args)))
    raise KeyboardInterrupt
