"""Showing a run in the foreground."""

import os
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

from treadle.api import look
from treadle.cli import output
from treadle.cli.look import EXITS, show_status
from treadle.cli.window import open_window
from treadle.journal.records import Event, RunStatus
from treadle.plan.detail import Detail
from treadle.process.signals import run_until_signal
from treadle.views.detail import shown


def attend(work: Callable[[Callable[[Event], None]], Awaitable[RunStatus]], args: Namespace) -> int:
    """Show a run while it lasts, and then how it ended."""
    started: list[str] = []
    detail = Detail()
    with ExitStack() as stack:
        live = None
        if _is_fancy(args) and not args.embedded:
            from treadle.views.live import LiveView

            live = stack.enter_context(LiveView())

        def listener(event: Event) -> None:
            nonlocal detail
            if event.type == "run.started":
                started.append(event.run)
                open_window(event.run, args)
            if event.type == "run.view":
                detail = detail.changed(event.text)
            if (text := shown(event, detail)) is None:
                return
            if live:
                live.show(event, text)
            elif event.type != "run.ended":
                output.lines([text], output.aside(args))

        ended = run_until_signal(work(listener))
    if not ended and (not started or args.embedded):
        raise KeyboardInterrupt
    ended = ended or look.status(started[0])
    output.lines([] if args.json else [""])
    return show_status(ended, args, EXITS.get(ended.state, 0))


def _is_fancy(args: Namespace) -> bool:
    plain = args.plain or args.json or os.environ.get("NO_COLOR") or os.environ.get("PROMPTGRINDER_PLAIN")
    return sys.stdout.isatty() and not plain and os.environ.get("TERM") != "dumb"
