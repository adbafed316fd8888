"""How much of a live run is shown."""

from typing import Any, Literal, NamedTuple

LogMode = Literal["compact", "verbose", "studio"]
ToolOutput = Literal["summary", "preview", "full", "none"]


class Detail(NamedTuple):
    #: `compact` shows the steps, `studio` adds what the agent says and does, and `verbose` every event.
    log_mode: LogMode = "compact"
    tool_output: ToolOutput = "summary"
    thinking: Literal["show", "hide"] = "show"
    diff: Literal["none", "stat", "full"] = "none"
    #: `full` shows the agent's standard error.
    log_meta: Literal["none", "full"] = "none"
    #: `off` keeps no raw stream of the agent's events.
    events_mode: Literal["compact", "full", "off"] = "compact"

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self._asdict().items())

    def changed(self, text: str) -> "Detail":
        """With the `key=value` words in a text applied."""
        words: dict[str, Any] = dict(word.split("=", 1) for word in text.split() if "=" in word)
        return self._replace(**{key: words[key] for key in self._fields if key in words})
