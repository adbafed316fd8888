"""What an agent reported that it spent."""

from typing import NamedTuple


class Usage(NamedTuple):
    """`None` means not reported. `input_tokens` includes the cached ones."""

    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def plus(self, other: "Usage") -> "Usage":
        pairs = zip(self, other, strict=True)
        return Usage._make(a if b is None else (a or 0) + b for a, b in pairs)

    def minus(self, other: "Usage") -> "Usage":
        pairs = zip(self, other, strict=True)
        return Usage._make(None if a is None else max(0, a - (b or 0)) for a, b in pairs)
