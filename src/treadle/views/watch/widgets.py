"""The parts of the screens. They take `Text`, never a string, which Textual would read as markup."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.geometry import Region, Size
from textual.message import Message
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input, Static


class Lines(ScrollView, can_focus=False):
    """Any number of lines, of which only those in sight are drawn."""

    count = 0

    def show(self, count: int, line: Callable[[int], Text]) -> None:
        self.count, self._line = count, line
        self.virtual_size = Size(0, count)
        self.refresh()

    @property
    def room(self) -> int:
        return max(1, self.scrollable_content_region.width)

    def render_line(self, y: int) -> Strip:
        at = y + self.scroll_offset.y
        text = self._line(at).copy() if at < self.count else Text()
        text.truncate(self.room, overflow="ellipsis", pad=True)
        text.stylize_before(text.style)
        return Strip(text.render(self.app.console)).apply_style(self.rich_style)


class Page(Lines):
    """Wrapped text. One that `follows` stays at its end, unless the reader has scrolled away."""

    _shown: tuple[object, int, Sequence[Text]] = (None, 0, ())

    def read(self, subject: object, text: Sequence[Text], follows: bool) -> None:
        if (shown := (subject, self.room, text)) == self._shown:
            return
        is_new, at_end, self._shown = subject != self._shown[0], self.scroll_y >= self.max_scroll_y, shown
        console, room = self.app.console, self.room
        lines = [
            part for line in text for part in ([line] if len(line) * 2 < room else line.wrap(console, room))
        ]
        self.show(len(lines), lines.__getitem__)
        if is_new or (follows and at_end):
            self.scroll_to(y=len(lines) if follows else 0, animate=False, force=True)


class Picker(Lines, can_focus=True):
    """A list with a cursor, which keeps to its row while others come and go."""

    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("home,g", "move(-1000000)", show=False),
        Binding("end,G", "move(1000000)", show=False),
    ]

    class Moved(Message):
        """By a key or a click."""

    names: Sequence[str] = ()
    chosen: str | None = None
    #: Once a person has chosen, a suggestion no longer moves the cursor.
    pinned = False

    def offer(self, names: Sequence[str], row: Callable[[int], Text], suggested: str | None = None) -> None:
        def line(at: int) -> Text:
            if names[at] != self.chosen:
                return Text(" ") + row(at)
            return Text(f" {row(at).plain}", "reverse")

        self.names = names
        self.show(len(names), line)
        wishes = None if self.pinned else suggested, self.chosen, *names[:1]
        self._choose(next((name for name in wishes if name in names), None))

    def on_resize(self) -> None:
        self._reveal()

    def action_move(self, by: int) -> None:
        if self.chosen is not None:
            self._choose(self.names[max(0, min(self.names.index(self.chosen) + by, self.count - 1))])
            self.pinned = True
            self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if self.chosen is not None and (spot := event.get_content_offset(self)):
            self.action_move(spot.y + self.scroll_offset.y - self.names.index(self.chosen))

    def _choose(self, name: str | None) -> None:
        if name != self.chosen:
            self.chosen = name
            self.call_after_refresh(self._reveal)
            self.refresh()

    def _reveal(self) -> None:
        if self.chosen in self.names:
            self.scroll_to_region(Region(0, self.names.index(self.chosen), 1, 1), animate=False, force=True)


class Question(ModalScreen[str | None]):
    """Its result is what was typed, or `None` for no. Without a `prompt`, it is only a yes or a no."""

    BINDINGS = [Binding("escape", "dismiss(None)", priority=True), Binding("enter", "dismiss('')")]

    def __init__(self, question: Text, verb: str, prompt: str | None = None) -> None:
        super().__init__()
        self._question, self._verb, self._prompt = question, verb, prompt

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(self._question)
            if self._prompt:
                yield Input(placeholder=self._prompt, compact=True)
            yield Static(keys({"enter": self._verb, "esc": "cancel"}))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


def keys(meanings: dict[str, str]) -> Text:
    return Text("  ").join(
        Text.assemble((key, "bold cyan"), f" {meaning}") for key, meaning in meanings.items()
    )
