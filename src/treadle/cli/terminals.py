"""`terminals`, and the program that runs in a window."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from treadle.api import look
from treadle.api.terminals import close_terminals, list_terminals
from treadle.cli import output
from treadle.cli.look import show_logs
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused
from treadle.process import locks
from treadle.team import terminals
from treadle.views.runs import status
from treadle.views.text import counted, table


def terminals_command(parser: Parser, argv: list[str]) -> int:
    """List the windows that --terminal has opened, or close some. Their runs go on.

    example: treadle terminals kill 1
    """
    if len(argv) == 2 and argv[0] == "follow":
        return _follow(argv[1])
    parser.add_argument("action", nargs="?", choices=("list", "kill"))
    parser.add_argument("which", nargs="?", metavar="N|RUN", help="a number in the list, or a run's id")
    parser.switch("--all", "close them all")
    args = parser.read(argv)
    if (args.action == "kill" and not args.all) != bool(args.which):
        raise Refused(Problem("write it as: treadle terminals kill N, or treadle terminals kill --all"))
    kills = args.action == "kill" or (args.all and not args.action)
    found = close_terminals(args.which) if kills else list_terminals()
    listed = [{"run": one.run, "terminal": one.terminal, "title": one.title} for one in found]
    if kills:
        return output.show(args, listed, [f"Closed {counted(len(found), 'window')}."])
    rows = [[str(number), *one.values()] for number, one in enumerate(listed, 1)]
    return output.show(args, listed, table(rows) or ["No window is open."])


def _follow(uri: str) -> int:
    def heed() -> None:
        while file.exists():
            time.sleep(0.1)
        signal.pthread_kill(main, signal.SIGINT)

    file, main = Path(unquote(uri.removeprefix("file://"), errors="surrogateescape")), threading.get_ident()
    window = terminals.read(file)
    os.environ["TREADLE_HOME"] = str(file.parents[1])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    locks.hold(file)
    with suppress(KeyboardInterrupt, EOFError, Refused):
        threading.Thread(target=heed, daemon=True).start()
        show_logs(look.logs(window.run, follow=True))
        output.lines(status(run := look.status(window.run)))
        if not (window.close_on_finish if run.state == "passed" else window.close_on_failure):
            input("\nPress Enter to close this window.")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    file.unlink(missing_ok=True)
    terminals.close_own(window)
    return 0
