"""Small pieces of text that the views share."""

import re
import time
from collections.abc import Iterator

from treadle.journal.records import Proof, RunStatus, StepStatus, epoch
from treadle.plan.usage import Usage

MARKS = {
    "passed": "✓",
    "failed": "✗",
    "blocked": "!",
    "waiting": "…",
    "running": "›",
    "skipped": "-",
    "pending": "·",
}
#: On a terminal. A run's states are among them.
COLOURS = {"passed": "green", "failed": "red", "blocked": "yellow", "waiting": "yellow", "running": "cyan"}
PROOFS: dict[Proof, str] = {
    "checked": "treadle ran its checks on the tree that it kept",
    "edited-checks": "its checks pass only as they were edited or relaxed",
    "claimed": "it has no checks, so there is only the agent's word",
}
_IN_HUNK = {"+": ("added", 1), "-": ("removed", 1), " ": ("same", 2)}
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def inert(text: str) -> str:
    """Text that a terminal shows, and does not obey."""
    if text.replace("\n", "").isprintable():
        return text
    text = re.sub(r"\x1b\[[0-9;]*m", "", text.replace("\r\n", "\n"))  # a check's colours are only noise
    at, controls = 0, re.compile(_CONTROLS)
    while found := controls.search(text, at):  # all of a kind at once, since binary output has millions
        text, at = text.replace(found[0], repr(found[0])[1:-1]), found.start()
    return text


def one_line(text: str) -> str:
    return " ".join(inert(text).split())


def brief(text: str | None, width: int = 100) -> str:
    line = one_line(text or "")
    return line if len(line) <= width else f"{line[: width - 1]}…"


def span(start: str | None, end: str | None) -> str:
    """The time between two moments, or since the first."""
    if not start:
        return ""
    return length((epoch(end) if end else time.time()) - epoch(start))


def step_time(step: StepStatus, run: RunStatus) -> str:
    return span(step.started_at, step.ended_at or (None if run.live else run.updated_at))


def whereabouts(run: RunStatus) -> str:
    """It has no branch while it is queued, or on a detached HEAD."""
    return f"{run.id} on {run.branch}" if run.branch else run.id


def length(seconds: float) -> str:
    if seconds < 60:
        return f"{max(seconds, 0):.1f}s" if seconds < 10 else f"{int(seconds)}s"
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return f"{days}d {hours}h" if days else f"{hours}h {minutes}m" if hours else f"{minutes}m {seconds}s"


def clock(moment: str) -> str:
    return time.strftime("%H:%M:%S", time.localtime(epoch(moment)))


def spend(usage: Usage) -> str:
    tokens = usage.tokens
    parts = [] if tokens is None else [f"{tokens:,} tokens"]
    return ", ".join(parts + ([] if usage.cost_usd is None else [f"${usage.cost_usd:.2f}"]))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def table(rows: list[list[str]], indent: str = "") -> list[str]:
    """Rows with their columns lined up. An empty column takes no room."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    shape = indent + "  ".join(f"{{{at}:{width}}}" for at, width in enumerate(widths) if width)
    return [shape.format(*row).rstrip() for row in rows]


def indented(text: str, by: str = "    ") -> list[str]:
    return [by + line for line in text.splitlines()]


def diff_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each line of a unified diff, git's or plain: a `file`, `meta`, `hunk`, `added`, `removed` or `same`."""
    is_gits, old_name = patch.startswith("diff --git "), ""
    left = 0  # of a hunk's lines, on both sides; they may look like anything
    for line in patch.removesuffix("\n").split("\n"):
        if left > 0:
            kind, count = _IN_HUNK.get(line[:1], ("meta", 0))
            left -= count
            yield kind, line
        elif hunk := re.match(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@", line):
            left = sum(map(int, hunk.groups("1")))
            yield "hunk", line
        elif line.startswith("diff --git "):
            yield "file", re.sub(r"^a/(.*) b/\1$", r"\1", line.removeprefix("diff --git "))
        elif line.startswith("--- "):
            old_name = line[6:]
        elif line.startswith("+++ ") and not is_gits:
            yield "file", f"{old_name} (deleted)" if line == "+++ /dev/null" else line[6:]
        elif not line.startswith(("index ", "+++ ")):
            yield "meta", line
