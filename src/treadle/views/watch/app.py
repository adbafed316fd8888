"""The application, and its list of runs."""

import asyncio

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from treadle.api import StrPath, look
from treadle.plan.errors import Refused
from treadle.views.text import counted
from treadle.views.watch import rows
from treadle.views.watch.run import POLL_SECONDS, RunScreen
from treadle.views.watch.widgets import Picker, keys


class RunsScreen(Screen[None]):
    BINDINGS = [Binding("enter", "open", priority=True), Binding("q", "app.quit")]

    def __init__(self, chosen: str | None) -> None:
        super().__init__()
        self._heading, self._runs = Static(id="heading"), Picker()
        self._runs.chosen = chosen

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._runs
        yield Static(keys({"↑↓": "run", "enter": "open", "q": "quit"}), id="keys")

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS * 2, self.on_screen_resume)

    async def on_screen_resume(self) -> None:
        if not self.is_current:
            return
        runs = sorted(await asyncio.to_thread(look.list_runs), key=lambda run: not run.live)
        count = f"{counted(len(runs), 'run')}, {sum(run.live for run in runs)} live"
        self._heading.update(
            Text.assemble(("treadle  ", "bold"), count if runs else "No runs yet. Try: treadle demo")
        )
        self._runs.offer([run.id for run in runs], rows.run_rows(runs, self.app.size.width - 2))

    def action_open(self) -> None:
        if self._runs.chosen:
            self.app.push_screen(RunScreen(self._runs.chosen))


class Watch(App[None]):
    CSS_PATH = "style.tcss"
    ENABLE_COMMAND_PALETTE = ALLOW_SELECT = False
    BINDINGS = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, run: str | None) -> None:
        super().__init__()
        self.theme = (
            "ansi-dark"  # our styles name only the terminal's own colours, so it suits a light one too
        )
        self.first = run
        self.crash: BaseException | None = None

    def on_mount(self) -> None:
        self.push_screen(RunsScreen(self.first))
        if self.first:
            self.push_screen(RunScreen(self.first))

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print the traceback with its local variables, and any secret in them."""
        self.crash = self.crash or getattr(error, "error", error)  # a worker's comes wrapped
        self.exit()


def watch(run: StrPath | None, repo: StrPath | None) -> None:
    """Open on a run. If none is named and this repository has none, on the list of all."""
    try:
        first = look.status(run, repo=repo).id
    except Refused:
        if run is not None or repo is not None:
            raise
        first = None
    app = Watch(first)
    app.run()
    if app.crash:
        raise app.crash
