"""`serve`."""

import sys
import time

from treadle.cli import output
from treadle.cli.parser import Parser


def serve_command(argv: list[str]) -> int:
    """Make this machine a worker: run the agents and checks that runs with --cluster send.

    Whoever can reach the server can run commands here, with your rights and logins.

    example: treadle serve --cluster build.internal:7233 -j 4
    """
    parser = Parser("serve", serve_command.__doc__)
    parser.add_argument("--cluster", required=True, metavar="HOST:PORT", help="the Temporal server")
    parser.add_argument("-j", "--jobs", type=int, default=1, metavar="N", help="how many jobs at once")
    parser.add_argument("--name", help="what runs call this worker (default: the host's name)")
    args = parser.read(argv)
    from treadle.api.cluster import aserve
    from treadle.process.signals import run_until_signal

    def say(text: str) -> None:
        output.lines([f"{time.strftime('%H:%M:%S')} {text}"], sys.stderr if args.json else sys.stdout)

    run_until_signal(aserve(args.cluster, jobs=args.jobs, name=args.name, say=say))
    raise KeyboardInterrupt
