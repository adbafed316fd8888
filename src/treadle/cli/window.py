"""`--terminal`."""

import threading
from argparse import Namespace

from treadle.cli import output
from treadle.plan.errors import Problem, Refused, TreadleError


def check_window(args: Namespace) -> None:
    if args.terminal in (None, "headless"):
        return
    if args.queue:
        hint = "once it has started: treadle logs RUN --follow"
        raise Refused(Problem("--terminal does not go with --queue: a scheduler opens no window", hint))
    if args.embedded:
        raise Refused(Problem("a window cannot follow a run whose journal is in memory"))
    from treadle.team.terminals import check

    check(args.terminal)


def open_window(run: str, args: Namespace) -> None:
    """In a thread, so that the run never waits for a window, or fails for want of one."""

    def work() -> None:
        from treadle.api.terminals import open_terminal

        try:
            output.note(f"To follow it: {open_terminal(run, args.terminal)}")
        except (TreadleError, OSError) as error:
            output.warn([f"no window was opened: {error}"])

    if args.terminal not in (None, "headless"):
        threading.Thread(target=work).start()
