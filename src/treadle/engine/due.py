"""The end of a wait, by two clocks."""

import time
from typing import NamedTuple, Self


class Due(NamedTuple):
    """The wall clock runs on while the machine sleeps, and the steady one cannot be set back."""

    steady: float
    wall: float

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(time.monotonic() + seconds, time.time() + seconds)

    @property
    def left(self) -> float:
        return min(self.steady - time.monotonic(), self.wall - time.time())
