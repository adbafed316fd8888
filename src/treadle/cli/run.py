"""`run` and `resume`."""

import os
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from treadle.api import look
from treadle.cli import output
from treadle.cli.flags import add_plan, add_run_flags, named_plan, run_options
from treadle.cli.look import show_status
from treadle.cli.parser import RUN_HELP, Parser
from treadle.cli.terminals import check_terminal, open_terminal
from treadle.journal.records import Event, RunStatus
from treadle.plan.detail import Detail
from treadle.plan.errors import Problem, Refused
from treadle.views.detail import shown
from treadle.views.runs import event_line

T = TypeVar("T")
EXITS = {"passed": 0, "failed": 1, "blocked": 3, "waiting": 3, "stopped": 130, "interrupted": 130}


def run_command(argv: list[str]) -> int:
    """Run a plan. If it has run in this checkout before, go on where that run is.

    example: treadle run tasks/slug --agent claude --verify 'pytest -q'
    """
    parser = Parser("run", run_command.__doc__)
    add_plan(parser)
    parser.add_argument("--resume-sequence", dest="run", help=SUPPRESS)
    add_run_flags(parser)
    args = parser.read(argv)
    args.plan = named_plan(args)
    if args.run:
        found = look.status(args.run, repo=args.repo)
        if os.path.realpath(args.plan[0]) != os.path.join(found.repo, found.plan):
            raise Refused(Problem(f"run {found.id} is of another plan: {found.plan} in {found.repo}"))
    return start(None if args.run else args.plan, args)


def resume_command(argv: list[str]) -> int:
    """Go on with a run. The flags that you leave out are as they last were.

    example: treadle resume k3f9x2 --agent claude:opus
    """
    parser = Parser("resume", resume_command.__doc__)
    parser.add_argument("run", nargs="?", metavar="RUN", help=RUN_HELP)
    add_run_flags(parser)
    return start(None, parser.read(argv))


def repair_command(argv: list[str]) -> int:
    """Run a step's checks, and if they fail, have its agent repair the work.

    example: treadle repair 02 --packet garden
    """
    parser = Parser("repair", repair_command.__doc__)
    parser.add_argument("only", nargs=1, metavar="STEP")
    parser.packet()
    add_run_flags(parser)
    parser.set_defaults(repair=True, run=None)
    args = parser.read(argv)
    return start([args.packet], args)


def trusting(begin: Callable[[], T], args: Namespace) -> T:
    """On a terminal, ask about a script that is not yet trusted."""
    try:
        return begin()
    except Refused as refused:
        problem, *others = refused.problems
        if others or problem.kind != "untrusted_env" or args.json or not sys.stdin.isatty():
            raise
        output.write(f"{Path(str(problem.file)).read_text(errors='replace')}\n", sys.stderr)
        output.write(f"Run {problem.file}, shown above, with your rights? [y/N] ", sys.stderr)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise
    args.trust_env = True
    return begin()


def start(plan: list[str] | None, args: Namespace) -> int:
    return trusting(lambda: _start(plan, args), args)


def _start(plan: list[str] | None, args: Namespace) -> int:
    options = run_options(args)
    if args.dry_run:
        from treadle.cli.plans import show_validation

        return show_validation(plan, args, in_full=True)
    if args.queue:
        from treadle.api.enqueue import enqueue

        show_status(enqueue(plan, run=args.run, **options), args)
        return 0
    check_terminal(args)
    if args.detach:
        from treadle.api.detach import detach

        return show_detached(detach(plan, run=args.run, **options), args)
    from treadle.api.runs import aresume, arun

    if plan is None:
        return attend(lambda listener: aresume(args.run, on_event=listener, **options), args)
    return attend(lambda listener: arun(plan, on_event=listener, **options), args)


def attend(work: Callable[[Callable[[Event], None]], Awaitable[RunStatus]], args: Namespace) -> int:
    """Show a run while it lasts, and then how it ended."""
    from treadle.process.signals import run_until_signal

    started: list[str] = []
    detail = Detail()
    with ExitStack() as stack:
        live = None
        if _is_fancy(args) and not getattr(args, "embedded", False):
            from treadle.views.live import LiveView

            live = stack.enter_context(LiveView())

        def listener(event: Event) -> None:
            nonlocal detail
            if event.type == "run.started":
                started.append(event.run)
                open_terminal(event.run, args)
            if event.type == "run.view":
                detail = detail.changed(event.text)
            if (text := shown(event, detail)) is None:
                return
            if live:
                live.show(event, text)
            elif event.type != "run.ended":
                output.lines([text], sys.stderr if args.json else sys.stdout)

        ended = run_until_signal(work(listener))
    if not ended and (not started or getattr(args, "embedded", False)):
        raise KeyboardInterrupt
    ended = ended or look.status(started[0])
    output.lines([] if args.json else [""])
    show_status(ended, args)
    return EXITS.get(ended.state, 0)


def _is_fancy(args: Namespace) -> bool:
    plain = args.plain or args.json or os.environ.get("NO_COLOR") or os.environ.get("PROMPTGRINDER_PLAIN")
    return sys.stdout.isatty() and not plain and os.environ.get("TERM") != "dumb"


def show_detached(run: RunStatus, args: Namespace) -> int:
    open_terminal(run.id, args)
    story = [event for event in next(look.events(run.id)) if event.time >= run.started_at and not event.step]
    output.lines(map(event_line, story), sys.stderr if args.json else sys.stdout)
    if args.json or not run.live:
        show_status(run, args)
    else:
        output.lines(
            [f"It runs in the background. Next: treadle status {run.id} (or logs --follow, or stop)"]
        )
    return 3 if run.reason == "product-blocked" else 0
