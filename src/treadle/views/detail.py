"""What a live run shows of each event, at its level of detail."""

from treadle.journal.records import Event
from treadle.plan.detail import Detail
from treadle.views.runs import event_line

_PREVIEW_LINES = 5


def shown(event: Event, detail: Detail) -> str | None:
    """`None` for an event that is left out."""
    if event.type == "run.view":
        return None
    if event.type == "step.diff":
        return event.text.rstrip("\n") or None
    if not event.type.startswith("agent."):
        return event_line(event)
    kind, text = event.type.removeprefix("agent."), event.text.strip()
    if kind == "output":
        return "\n".join(f"    {event.step} │ {line}" for line in event.text.splitlines())
    if kind == "stderr":
        return event_line(event._replace(text=text)) if detail.log_meta == "full" else None
    if detail.log_mode == "compact" or (kind == "thinking" and detail.thinking == "hide"):
        return None
    if kind in ("tool_output", "tool_failed"):
        if detail.tool_output == "none":
            return None
        lines = text.splitlines()
        count = {"summary": 0, "preview": _PREVIEW_LINES, "full": len(lines)}[detail.tool_output]
        text = "\n".join(
            [f"{'failed' if kind == 'tool_failed' else 'done'}, {len(lines)} lines", *lines[:count]]
        )
    if detail.log_mode == "verbose":
        return event_line(event._replace(text=f"{kind}: {text}".replace("\n", " ⏎ ")))
    if kind in ("usage", "started"):
        return None
    marks = {"message": "│ ", "thinking": "· ", "tool": "▸ "}
    return "\n".join(f"    {marks.get(kind, '  ')}{line}" for line in text.splitlines())
