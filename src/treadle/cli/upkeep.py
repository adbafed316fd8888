"""`complete`, `fail`, `reconcile` and `prune`."""

from typing import Literal

from treadle.api import upkeep
from treadle.cli import output
from treadle.cli.look import show_status
from treadle.cli.parser import Parser
from treadle.views import documents, runs
from treadle.views.text import counted


def complete_command(parser: Parser, argv: list[str]) -> int:
    """Mark a run as passed, stopping it first if it is live. Its steps stay as they are, and nothing lands.

    example: treadle complete k3f9x2
    """
    return _mark(parser, argv, "passed")


def fail_command(parser: Parser, argv: list[str]) -> int:
    """Mark a run as failed, stopping it first if it is live. It can still be resumed.

    example: treadle fail k3f9x2
    """
    return _mark(parser, argv, "failed")


def _mark(parser: Parser, argv: list[str], state: Literal["passed", "failed"]) -> int:
    parser.add_argument("run", metavar="RUN")
    parser.repo()
    args = parser.read(argv)
    return show_status(upkeep.mark(args.run, state, repo=args.repo), args)


def reconcile_command(parser: Parser, argv: list[str]) -> int:
    """List the runs that never ended, and have been quiet for a long time.

    example: treadle reconcile --older-than 2h --mark-failed
    """
    parser.option("--older-than AGE", "(default: 24h)", default="24h")
    parser.switch("--mark-failed", "mark those whose runner has died as failed; they can still be resumed")
    args = parser.read(argv)
    found = upkeep.reconcile(older_than=args.older_than, mark_failed=args.mark_failed)
    lines = runs.run_list([run.headline for run in found]) if found else ["No run is stale."]
    return output.show(args, documents.run_list(found), lines)


def prune_command(parser: Parser, argv: list[str]) -> int:
    """Hide the finished runs of slices and work orders, in every repository, and free their logs and refs.

    example: treadle prune --dry-run
    """
    parser.switch("--dry-run", "only say what would be freed")
    args = parser.read(argv)
    found = upkeep.prune(dry_run=args.dry_run)
    kept = (f"{one.run} is kept, for {text}" for one in found if not one.done for text in one.unlanded)
    count = counted(sum(one.done for one in found), "run")
    return output.show(args, found, [*kept, f"{'Would prune' if args.dry_run else 'Pruned'} {count}."])
