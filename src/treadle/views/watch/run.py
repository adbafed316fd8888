"""One run: its steps and lanes, the chosen step, and the keys that answer it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from treadle.api import answers, live, steering
from treadle.api.detach import detach
from treadle.api.history import history
from treadle.journal.history import History
from treadle.journal.records import StepStatus
from treadle.plan.errors import TreadleError
from treadle.views.attention import is_asking
from treadle.views.facts import is_command
from treadle.views.text import inert, one_line
from treadle.views.watch import rows
from treadle.views.watch.panes import PANES
from treadle.views.watch.widgets import Page, Picker, Question, keys

POLL_SECONDS = 0.5
_TABS = list(PANES)


class Act(NamedTuple):
    verb: str
    question: str
    #: What may be typed with it.
    prompt: str | None
    do: Callable[[str], object]
    done: str


def _acts(seen: History, step: StepStatus | None) -> dict[str, Act]:
    """What can be done now, by its key. Each is what the command of that name does."""
    run, found = seen.run.id, {}
    if step and is_asking(step):
        why, yes, no = "a reason, if you like", answers.approve, answers.reject
        found["a"] = Act(
            "approve", f"Approve {step.id}?", why, partial(_answer, yes, run, step.id), "Approved"
        )
        found["r"] = Act("reject", f"Reject {step.id}?", why, partial(_answer, no, run, step.id), "Rejected")
    if step and step.state == "running" and not is_command(step):
        found["s"] = Act(
            "steer",
            f"Interrupt the agent of {step.id}, and tell it:",
            "your message",
            partial(steering.steer, run, step=step.id),
            "Steered",
        )
    if seen.run.live:
        found["x"] = Act(
            "stop", f"Stop run {run}? It can be resumed.", None, lambda _: live.stop(run), "Stopped"
        )
    elif seen.run.next == f"treadle resume {run}":
        question = f"Resume run {run} in the background?"
        found["c"] = Act("resume", question, None, lambda _: detach(run=run), "Resumed")
    return found


def _answer(answer: Callable[..., object], run: str, step: str, reason: str) -> None:
    answer(run, step, reason=reason or None)


class RunScreen(Screen[None]):
    BINDINGS = [
        # With priority the question opens before the next key is read, which can then never be a command.
        *(Binding(key, f"act('{key}')", priority=True) for key in "arsxc"),
        *(Binding(str(number + 1), f"tab({number})") for number in range(len(_TABS))),
        Binding("right,l,tab", "turn(1)", priority=True),
        Binding("left,h,shift+tab", "turn(-1)", priority=True),
        Binding("pagedown,space", "page(1)", priority=True),
        Binding("pageup,b", "page(-1)", priority=True),
        Binding("z", "zoom"),
        Binding("escape", "dismiss", priority=True),
        Binding("q", "app.quit"),
    ]

    def __init__(self, run: str) -> None:
        super().__init__()
        self._run, self._tab = run, 0
        self._seen: History | None = None
        self._stale = asyncio.Event()
        self._steps, self._page = Picker(), Page()
        # Held, and not looked up, since a poll may end while the screen is being taken down.
        self._heading, self._lanes = Static(id="heading"), Static(id="lanes")
        self._tabs, self._keys = Static(id="tabs"), Static(id="keys")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._steps, self._lanes, self._tabs, self._page, self._keys)

    def on_mount(self) -> None:
        self._follow()

    def on_resize(self) -> None:
        self._stale.set()

    def on_picker_moved(self) -> None:
        self._steps.pinned = True
        self._stale.set()

    @work
    async def _follow(self) -> None:
        while True:
            self._stale.clear()
            try:
                seen = self._seen = await asyncio.to_thread(history, self._run)
            except TreadleError as error:  # it has been removed
                self._seen = None
                self._heading.update(Text(one_line(str(error)), "red"))
                return
            self._draw(seen)
            if step := self._step:
                tab = _TABS[self._tab]
                text = await asyncio.to_thread(PANES[tab], seen, step)
                self._page.read((step.id, tab), text, follows=tab == "Activity")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), POLL_SECONDS)

    @property
    def _step(self) -> StepStatus | None:
        steps = self._seen.run.steps if self._seen else ()
        return next((step for step in steps if step.id == self._steps.chosen), None)

    def _draw(self, seen: History) -> None:
        width, height = max(1, self.size.width - 2), self.size.height
        lanes = rows.lanes(seen, width)[: height // 5] if height >= 32 else []
        self._steps.styles.height = min(len(seen.run.steps), max(3, height // 3))
        self._steps.offer(
            [step.id for step in seen.run.steps], rows.step_rows(seen, width), self._pressing(seen)
        )
        tabs = Text(" ").join(
            Text.assemble((f" {name} ", "bold reverse" if at == self._tab else "dim"))
            for at, name in enumerate(_TABS)
        )
        tabs += Text.assemble((" ── ", "dim"), (one_line(self._steps.chosen or ""), "bold"), " ")
        tabs.append("─" * (width - tabs.cell_len), "dim")
        acts = {key: act.verb for key, act in _acts(seen, self._step).items()}
        moves = {"↑↓": "step", "←→": "tab", **({"PgUp PgDn": "scroll"} if width >= 100 else {}), "z": "zoom"}
        self._heading.update(rows.heading(seen.run, width))
        self._lanes.update(Text("\n").join(lanes))
        self._tabs.update(tabs)
        self._keys.update(keys({**acts, **moves, "esc": "runs", "q": "quit"}))
        self.set_class(bool(lanes), "roomy")

    def _pressing(self, seen: History) -> str | None:
        def rank(step: StepStatus) -> tuple[bool, bool, bool, bool]:
            stuck = step.state in ("failed", "blocked", "waiting")
            return step.state == "running", is_asking(step), stuck, step.id == self._steps.chosen

        step = max(seen.run.steps, key=rank, default=None)
        return step.id if step else None

    def action_tab(self, number: int) -> None:
        self._tab = number
        self.on_picker_moved()

    def action_turn(self, by: int) -> None:
        self.action_tab((self._tab + by) % len(_TABS))

    def action_page(self, by: int) -> None:
        self._steps.pinned = True
        self._page.scroll_relative(y=by * max(1, self._page.size.height - 1), animate=False)

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")

    def action_act(self, key: str) -> None:
        if self._seen and (act := _acts(self._seen, self._step).get(key)):
            self.action_tab(_TABS.index("Diff") if key in "ar" else self._tab)
            question = Question(Text(one_line(act.question), "bold"), act.verb, act.prompt)
            self.app.push_screen(question, partial(self._answered, act))

    def _answered(self, act: Act, typed: str | None) -> None:
        if typed is not None:
            self._do(act, typed)

    @work
    async def _do(self, act: Act, typed: str) -> None:
        try:
            await asyncio.to_thread(act.do, typed)
        except (TreadleError, OSError) as error:
            self.notify(inert(str(error)), severity="error", timeout=10, markup=False)
        else:
            self.notify(f"{act.done}.", timeout=2)
        self._stale.set()
