"""Commands that are a family of actions, each with flags of its own."""

import sys
import time
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Mapping

from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused, suggest

#: It gets a parser for itself, and the words after its name.
Action = Callable[[Parser, list[str]], int]


def act(command: str, doc: str | None, actions: Mapping[str, Action], argv: list[str]) -> int:
    name = next((word for word in argv if word not in ("--json", "--plain")), "--help")
    if name in ("-h", "--help"):
        if Parser.asked is not None:
            (family := Parser(command, doc)).add_argument("action", choices=actions)
            family.read([])
        summaries = (f"  {word:<11}{(one.__doc__ or '').splitlines()[0]}" for word, one in actions.items())
        about, _, example = (doc or "").replace("\n    ", "\n").rstrip().rpartition("\n\n")
        output.lines([f"usage: treadle {command} ACTION [ARGS]", "", about, "", *summaries, "", example])
        return 0
    if name not in actions:
        raise Refused(Problem(f"treadle {command} has no action {name!r}", suggest(name, actions)))
    parser = Parser(f"{command} {name}", actions[name].__doc__)
    parser.repo()
    at = argv.index(name)
    return actions[name](parser, argv[:at] + argv[at + 1 :])


def show(args: Namespace, document: object, lines: Iterable[str]) -> int:
    if args.json:
        output.document(document)
    else:
        output.lines(lines)
    return 0


def add_watch(parser: Parser) -> None:
    parser.add_argument(
        "--watch", nargs="?", const=2, type=seconds, metavar="SECONDS", help="keep it up to date"
    )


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


def seconds(text: str) -> float:
    """A duration, or a bare number of seconds."""
    from treadle.formats.values import duration

    try:
        return duration(f"{text}s" if text[-1:].isdigit() else text)
    except ValueError as error:
        raise ArgumentTypeError("; ".join(error.args)) from None
