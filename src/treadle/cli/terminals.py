"""`--terminal` and `terminals`."""

import os
import signal
import threading
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused, TreadleError
from treadle.views.text import counted, table


def add_terminal_flag(parser: Parser) -> None:
    choices = ("headless", "tmux", "terminal", "iterm")
    parser.add_argument("--terminal", choices=choices, help="open a window that follows the run")


def _wanted(args: Namespace) -> bool:
    return getattr(args, "terminal", None) not in (None, "headless")


def check_terminal(args: Namespace) -> None:
    if _wanted(args):
        from treadle.team.terminals import check

        if args.embedded:
            raise Refused(Problem("a window cannot follow a run whose journal is in memory"))
        check(args.terminal)


def open_terminal(run: str, args: Namespace) -> None:
    """In a thread, so that the run never waits for a window, or fails for want of one."""

    def work() -> None:
        from treadle.api import terminals

        try:
            output.note(f"To follow it: {terminals.open_terminal(run, args.terminal)}")
        except (TreadleError, OSError) as error:
            output.note(f"warning: no window was opened: {error}")

    if _wanted(args):
        threading.Thread(target=work).start()


def terminals_command(argv: list[str]) -> int:
    """List the windows that --terminal has opened, or close some. Their runs go on.

    example: treadle terminals kill 1
    """
    if len(argv) == 2 and argv[0] == "follow":
        return _follow(argv[1])
    from treadle.api import terminals

    parser = Parser("terminals", terminals_command.__doc__)
    parser.add_argument("action", nargs="?", choices=("list", "kill"))
    parser.add_argument("which", nargs="?", metavar="N|RUN", help="a number in the list, or a run's id")
    parser.switch("--all", "close them all")
    args = parser.read(argv)
    if (args.action == "kill" and not args.all) != bool(args.which):
        raise Refused(Problem("write it as: treadle terminals kill N, or treadle terminals kill --all"))
    kills = args.action == "kill" or (args.all and not args.action)
    found = terminals.close_terminals(args.which) if kills else terminals.list_terminals()
    if args.json:
        output.document([{"run": one.run, "terminal": one.terminal, "title": one.title} for one in found])
    elif kills:
        output.lines([f"Closed {counted(len(found), 'window')}."])
    else:
        rows = [[str(number), one.run, one.terminal, one.title] for number, one in enumerate(found, 1)]
        output.lines(table(rows) or ["No window is open."])
    return 0


def _follow(uri: str) -> int:
    """What runs in a window."""
    from urllib.parse import unquote

    from treadle.api.look import status
    from treadle.cli.look import logs_command, status_command
    from treadle.process import locks
    from treadle.team import terminals

    def heed() -> None:
        while file.exists():
            time.sleep(0.1)
        signal.pthread_kill(main, signal.SIGINT)

    file, main = Path(unquote(uri.removeprefix("file://"), errors="surrogateescape")), threading.get_ident()
    window = terminals.read(file)
    os.environ["TREADLE_HOME"] = str(file.parents[1])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    locks.acquire(file, wait=True)
    with suppress(KeyboardInterrupt, EOFError, Refused):
        threading.Thread(target=heed, daemon=True).start()
        logs_command([window.run, "--follow"])
        status_command([window.run])
        if not (window.close_on_finish if status(window.run).state == "passed" else window.close_on_failure):
            input("\nPress Enter to close this window.")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    file.unlink(missing_ok=True)
    terminals.close_own(window)
    return 0
