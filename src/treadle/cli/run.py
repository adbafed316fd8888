"""`run`, `resume` and `repair`."""

import os
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import treadle
from treadle.api import look
from treadle.cli import output
from treadle.cli.flags import add_plan, add_run_flags, named_plan, run_options
from treadle.cli.look import show_status
from treadle.cli.parser import Parser
from treadle.cli.window import check_window, open_window
from treadle.cli.workspace_words import in_workspace
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused
from treadle.views.runs import event_line, status

T = TypeVar("T")


def run_command(parser: Parser, argv: list[str]) -> int:
    """Run a plan. If it has run in this checkout before, go on where that run is.

    example: treadle run tasks/slug --agent claude --verify 'pytest -q'
    """
    add_plan(parser)
    parser.option("--resume-sequence", SUPPRESS, dest="run")
    add_run_flags(parser)
    args = parser.read(argv)
    args.plan = named_plan(args)
    if args.run:
        found = look.status(args.run, repo=args.repo)
        if os.path.realpath(args.plan[0]) != os.path.join(found.repo, found.plan):
            raise Refused(Problem(f"run {found.id} is of another plan: {found.plan} in {found.repo}"))
    return start(None if args.run else args.plan, args)


def resume_command(parser: Parser, argv: list[str]) -> int:
    """Go on with a run. The flags that you leave out are as they last were.

    example: treadle resume k3f9x2 --agent claude:opus
    """
    parser.run()
    add_run_flags(parser)
    return start(None, parser.read(argv))


def repair_command(parser: Parser, argv: list[str]) -> int:
    """Run a step's checks, and if they fail, have its agent repair the work.

    example: treadle repair 02 --packet garden
    """
    parser.add_argument("plan", nargs="?", metavar="PLAN", help="a folder, a packet or a workspace")
    parser.add_argument("only", nargs=1, metavar="STEP")
    parser.option("--packet DIR", "the same (default: the current folder); in a workspace, its packet")
    parser.repo()
    add_run_flags(parser)
    parser.set_defaults(repair=True, run=None)
    args = parser.read(argv)
    if not args.plan:
        args.plan, args.packet = args.packet, None
    return start(in_workspace([args.plan] if args.plan else [], args) or ["."], args)


def trusting(begin: Callable[[], T], args: Namespace) -> T:
    """On a terminal, ask about a script that is not yet trusted."""
    try:
        return begin()
    except Refused as refused:
        problem, *others = refused.problems
        if others or problem.kind != "untrusted_env" or args.json or not sys.stdin.isatty():
            raise
        output.write(f"{Path(str(problem.file)).read_text(errors='replace')}\n", sys.stderr)
        if not output.agrees(f"Run {problem.file}, shown above, with your rights?", sys.stderr):
            raise
    args.trust_env = True
    return begin()


def start(plan: list[str] | None, args: Namespace) -> int:
    return trusting(lambda: _start(plan, args), args)


def _start(plan: list[str] | None, args: Namespace) -> int:
    """Each way has imports that the others cannot afford."""
    options = run_options(args)
    if args.dry_run:
        from treadle.cli.validate import show_validation

        return show_validation(plan, args, in_full=True)
    check_window(args)
    if args.queue:
        from treadle.api.enqueue import enqueue

        return show_status(enqueue(plan, run=args.run, **options), args)
    if args.detach:
        return show_detached(treadle.detach(plan, run=args.run, **options), args)
    from treadle.cli.attend import attend

    if plan is None:
        return attend(lambda listener: treadle.aresume(args.run, on_event=listener, **options), args)
    return attend(lambda listener: treadle.arun(plan, on_event=listener, **options), args)


def show_detached(run: RunStatus, args: Namespace) -> int:
    open_window(run.id, args)
    story = [event for event in next(look.events(run.id)) if event.time >= run.started_at and not event.step]
    output.lines(map(event_line, story), output.aside(args))
    code = 3 if run.reason == "product-blocked" else 0
    then = [f"It runs in the background. Next: treadle status {run.id} (or logs --follow, or stop)"]
    return output.show(args, run, then if run.live else status(run), code)
