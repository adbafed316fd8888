"""`--watch`: keeping a command's lines up to date."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable

from treadle.cli import output
from treadle.cli.parser import Parser, seconds
from treadle.plan.errors import Problem, Refused


def add_watch(parser: Parser) -> None:
    parser.option("--watch SECONDS", "keep it up to date", nargs="?", const=2, type=seconds)


def watch(args: Namespace, look: Callable[[], list[str]]) -> int:
    """Show the lines each time that they change, until nobody reads them."""
    if args.json:
        raise Refused(Problem("--watch does not go with --json"))
    last = None
    while True:
        if (lines := look()) != last:
            if sys.stdout.isatty() and not args.plain:
                output.write("\x1b[H\x1b[2J", raw=True)
            if not output.lines([*lines, ""]):
                return 0
        last = lines
        time.sleep(max(args.watch, 0.1))
