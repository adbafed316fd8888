"""What an agent sent, made fit for the journal. JSON allows any type, any number, and half of a character."""

import re

from treadle.plan.usage import Usage


def text(value: str) -> str:
    """Raises `TypeError` for what is not text, so that its event is passed over."""
    return value if str.isascii(value) else re.sub("[\ud800-\udfff]", "?", value)


def name(value: object) -> str | None:
    return value if isinstance(value, str) and value.isprintable() else None


def number(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else None


def usage(value: Usage) -> Usage:
    """A figure that cannot be right was not reported."""
    *counts, cost = map(number, value)
    return Usage._make(
        [*(None if n is None else int(n) for n in counts), None if cost is None else float(cost)]
    )
