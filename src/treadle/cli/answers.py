"""`approve`, `reject`, `ack` and `skip`."""

from collections.abc import Callable

from treadle.api import answers
from treadle.cli import output
from treadle.cli.look import show_status
from treadle.cli.parser import Parser
from treadle.journal.records import RunStatus


def approve_command(parser: Parser, argv: list[str]) -> int:
    """Say yes to what a run is waiting for: all of it, or one step's. The run goes on with resume.

    example: treadle approve k3f9x2 slugify
    """
    return _answer(parser, argv, answers.approve)


def reject_command(parser: Parser, argv: list[str]) -> int:
    """Say no. That fails the run, until the step is run again with --redo.

    example: treadle reject k3f9x2 --reason "the old test was right"
    """
    return _answer(parser, argv, answers.reject)


def _answer(parser: Parser, argv: list[str], answer: Callable[..., RunStatus]) -> int:
    parser.run_and_step()
    parser.option("--reason TEXT", "kept with the answer")
    args = parser.read(argv)
    run = answer(args.run, args.step or args.step_flag, reason=args.reason, repo=args.repo)
    return show_status(run, args)


def ack_command(parser: Parser, argv: list[str]) -> int:
    """Say that you have landed a bailed run's work yourself. Resume its boss, and that goes on.

    example: treadle ack k3f9x2-2
    """
    return _settle(parser, argv, answers.ack)


def skip_command(parser: Parser, argv: list[str]) -> int:
    """Give a bailed run up. Resume its boss, and that plans again.

    example: treadle skip k3f9x2-2
    """
    return _settle(parser, argv, answers.skip)


def _settle(parser: Parser, argv: list[str], settle: Callable[..., RunStatus]) -> int:
    parser.run()
    args = parser.read(argv)
    run = settle(args.run, repo=args.repo)
    return output.show(args, run, [f"Run {run.id} counts as {run.external_outcome}. Next: {run.next}"])
