"""Small pieces of text that the views share."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from treadle.journal.records import Proof, RunStatus, StepStatus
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
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Text that a terminal shows, and does not obey."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text.replace("\r\n", "\n"))  # a check's colours are only noise
    at = 0
    while found := _CONTROLS.search(text, at):  # all of a kind at once, since binary output has millions
        text, at = text.replace(found[0], repr(found[0])[1:-1]), found.start()
    return text


def one_line(text: str) -> str:
    return " ".join(inert(text).split())


def span(start: str | None, end: str | None) -> str:
    """The time between two moments, or since the first."""
    if not start:
        return ""
    last = datetime.fromisoformat(end) if end else datetime.now(UTC)
    return length((last - datetime.fromisoformat(start)).total_seconds())


def step_time(step: StepStatus, run: RunStatus) -> str:
    return span(step.started_at, step.ended_at or (None if run.live else run.updated_at))


def whereabouts(run: RunStatus) -> str:
    """It has no branch while it is queued, or on a detached HEAD."""
    return f"{run.id} on {run.branch}" if run.branch else run.id


def length(seconds: float) -> str:
    if seconds < 60:
        return f"{max(seconds, 0):.1f}s" if seconds < 10 else f"{int(seconds)}s"
    for big, small, size, unit in (("d", "h", 86400, 3600), ("h", "m", 3600, 60), ("m", "s", 60, 1)):
        if seconds >= size:
            return f"{int(seconds // size)}{big} {int(seconds % size // unit)}{small}"
    raise AssertionError


def clock(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%H:%M:%S")


def spend(usage: Usage) -> str:
    tokens = usage.tokens
    parts = [] if tokens is None else [f"{tokens:,} tokens"]
    return ", ".join(parts + ([] if usage.cost_usd is None else [f"${usage.cost_usd:.2f}"]))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def table(rows: list[list[str]], indent: str = "") -> list[str]:
    """Rows with their columns lined up. An empty column takes no room."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width) for row in rows
    )
    return [indent + line.rstrip() for line in lines]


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
