"""`draft`."""

import os
import shlex
import sys

from treadle.api.draft import ROUNDS, draft
from treadle.api.plans import load
from treadle.cli import output
from treadle.cli.flags import add_advisor, advisor
from treadle.cli.parser import Parser
from treadle.journal.records import plain
from treadle.views import plans


def draft_command(parser: Parser, argv: list[str]) -> int:
    """Have an agent study the repository, read-only, and propose a plan. None of the plan is run.

    example: treadle draft "Let members reserve a book" --agent claude
    """
    parser.add_argument("goal", metavar="GOAL|FILE", help="what to build, or a file that says so")
    parser.option("-o --out DIR", "a new folder for it (default: under tasks/)")
    parser.option("--rounds N", "ask at most N times (default: %(default)s)", type=int, default=ROUNDS)
    add_advisor(parser)
    parser.repo()
    args = parser.read(argv)
    agent = advisor(args)
    found = draft(args.goal, args.out, repo=args.repo, rounds=args.rounds, on_progress=output.note, **agent)
    output.warn(found.warnings)
    folder = shlex.quote(os.path.relpath(found.folder))
    plan = None if found.problems else load(found.folder, repo=args.repo or ".", **agent)
    if args.json:
        shown = {"valid": bool(plan), "folder": str(found.folder), "errors": found.problems}
        shown |= {"warnings": found.warnings, "rounds": found.rounds, "usage": plain(found.usage)}
        output.document((plans.document(plan) if plan else {}) | shown)
    elif plan:
        output.lines(plans.lines(plan))
        output.lines([f"Nothing has run. Read its checks, which run as you. Next: treadle run {folder}"])
    else:
        kept = found.folder.exists() and any(found.folder.iterdir())
        then = f"Mend it, and then: treadle validate {folder}" if kept else "Nothing was written"
        output.lines(
            [*(f"treadle: {one}" for one in found.problems), f"The draft is not valid. {then}"], sys.stderr
        )
    return 0 if plan else 1
