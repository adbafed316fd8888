"""Putting together the messages of an agent that sends them in pieces."""

from treadle.agents.base import Activity, Emit
from treadle.process.output import Text


class Speech:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._text = Text()

    def add(self, piece: str) -> None:
        self._text(piece.encode(errors="replace"))

    def pause(self) -> str:
        """End the message, and pass it on. It is whole by then, so a secret in it can be masked."""
        message, self._text = self._text.result(), Text()
        self._emit(Activity(message))
        return message
