"""`close`, `rm` and `clean`."""

import sys
from argparse import SUPPRESS, Namespace

from treadle.api import finish
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.engine.after.cleanup import Freed


def close_command(parser: Parser, argv: list[str]) -> int:
    """Free a run's worktrees, and hide it from the list. Its branch, refs and logs stay.

    example: treadle close k3f9x2
    """
    args = _read(parser, argv)
    return _show([finish.close(args.run, force=args.force, dry_run=args.dry_run, repo=args.repo)], args)


def rm_command(parser: Parser, argv: list[str]) -> int:
    """Delete a run, with its worktrees, branch, refs and logs. Its plan would then start over.

    example: treadle rm k3f9x2 --dry-run
    """
    args = _read(parser, argv)
    return _show([finish.remove(args.run, force=args.force, dry_run=args.dry_run, repo=args.repo)], args)


def clean_command(parser: Parser, argv: list[str]) -> int:
    """Free the worktrees, branches, refs and logs of this repository's ended runs.

    example: treadle clean --older-than 30d --dry-run
    """
    parser.option("--older-than AGE", "only runs that have been quiet for this long, like 7d")
    parser.switch("--all", "the runs of every repository")
    parser.switch("--failed", "only those that did not pass")
    parser.switch("--finished", "only those that passed")
    parser.switch("--state", "delete them from the journal too, as rm does")
    parser.switch("--yes", SUPPRESS)
    args = _read(parser, argv, one_run=False)
    found = finish.clean(
        older_than=args.older_than,
        everywhere=args.all,
        only=lambda run: args.failed == args.finished or args.finished == (run.state == "passed"),
        forget=args.state,
        force=args.force,
        dry_run=args.dry_run,
        repo=args.repo,
    )
    return _show(found, args)


def _read(parser: Parser, argv: list[str], one_run: bool = True) -> Namespace:
    (parser.run if one_run else parser.repo)()
    parser.switch("--force", "go on even where work is on no branch")
    parser.switch("--dry-run", "only say what would be freed")
    return parser.read(argv)


def _show(found: list[Freed], args: Namespace) -> int:
    output.show(args, found, [] if found else ["Nothing to free."])
    for one in found:
        lines = [f"  on no branch: {text}" for text in one.unlanded]
        lines += [f"  kept, as it may hold an edit of yours: {ref}" for ref in one.rescued]
        if not one.done:
            left = f"treadle: run {one.run} is left as it is; --force frees it all the same"
            output.lines([left, *lines], sys.stderr)
        elif not args.json:
            verb = "would free" if args.dry_run else "freed"
            output.lines([f"{one.run}: {verb} {', '.join(one.freed) or 'nothing'}", *lines])
    return 0 if args.dry_run or all(one.done for one in found) else 2
