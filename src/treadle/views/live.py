"""The live view of a run, on a terminal. It reads the journal, as every view does."""

import time
from contextlib import suppress
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from treadle.api.look import status
from treadle.journal.records import Event, RunStatus, StepStatus
from treadle.views.runs import step_cells, totals
from treadle.views.text import COLOURS, MARKS, inert

_SEVERITIES = {"info": "", "warning": "yellow", "error": "red"}
#: The table says these already.
_IN_TABLE = ("step.started", "attempt.started", "step.passed", "run.ended")


class LiveView:
    def __init__(self) -> None:
        self._run: str | None = None
        self._status: RunStatus | None = None
        self._stale_at = 0.0
        self._spinner = Spinner("dots", style="cyan")
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._live = Live(
            console=self._console, get_renderable=self._render, refresh_per_second=5, transient=True
        )

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # the terminal has been closed
            self._live.stop()

    def show(self, event: Event, line: str) -> None:
        if event.type == "run.started":
            self._run = event.run
        if event.type not in _IN_TABLE:
            with suppress(OSError):
                self._console.print(Text(inert(line), style=_SEVERITIES[event.severity]), soft_wrap=True)

    def _read(self, run: str) -> RunStatus:
        """Thousands of steps take long to read, and this thread must leave most of the time to the run."""
        if not self._status or time.monotonic() >= self._stale_at:
            start = time.thread_time()
            self._status = status(run)
            self._stale_at = time.monotonic() + 20 * (time.thread_time() - start)
        return self._status

    def _render(self) -> RenderableType:
        if not self._run:
            return Text("")
        run = self._read(self._run)
        table = Table.grid(padding=(0, 2), expand=True)
        for ratio in (None, None, None, None, None, 1):
            table.add_column(no_wrap=True, overflow="ellipsis", ratio=ratio, max_width=None if ratio else 32)
        shown = _window(run.steps, max(3, self._console.height - 6))
        for step in shown:
            style = COLOURS.get(step.state, "dim")
            name, state, *rest = (inert(cell).replace("\n", " ") for cell in step_cells(step, run))
            mark = self._spinner if step.state == "running" else Text(MARKS[step.state], style)
            table.add_row(mark, Text(name), Text(state, style), *(Text(cell, "dim") for cell in rest))
        return Group(Text(""), table, Text(f"\n{totals(run)}", "bold"))


def _window(steps: list[StepStatus], room: int) -> list[StepStatus]:
    """Where not all fit: those that are under way, and their neighbours."""
    active = [at for at, step in enumerate(steps) if step.state in ("running", "waiting")]
    centre = active[0] if active else sum(step.state == "passed" for step in steps)
    nearest = sorted(range(len(steps)), key=lambda at: (at not in active, abs(at - centre)))
    return [steps[at] for at in sorted(nearest[:room])]
