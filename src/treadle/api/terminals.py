"""Opening, listing and closing the windows that follow runs."""

from pathlib import Path

from treadle.api import StrPath
from treadle.api.look import status
from treadle.api.settings import promptgrinders
from treadle.plan.errors import Problem, Refused
from treadle.team import terminals
from treadle.team.terminals import Window


def open_terminal(run: StrPath | None, terminal: str) -> str:
    """Open a window that follows a run, and say where it is. `terminal` is tmux, terminal or iterm."""
    terminals.check(terminal)
    found = status(run)
    settings = promptgrinders(Path(found.repo)).terminal
    return terminals.open_window(found, terminal, settings.close_on_finish, settings.close_on_failure)


def list_terminals() -> list[Window]:
    return list(terminals.windows().values())


def close_terminals(which: str | None = None) -> list[Window]:
    """Close one by its number in the list, those of one run, or all. The runs go on."""
    found = list(terminals.windows().items())
    chosen = [pair for n, pair in enumerate(found, 1) if which in (None, str(n), pair[1].run)]
    if which is not None and not chosen:
        cause = f"no window has the number or the run {which!r}"
        raise Refused(Problem(cause, "see them: treadle terminals"))
    for file, _ in chosen:
        terminals.close(file)
    return [window for _, window in chosen]
