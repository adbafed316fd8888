"""What treadle writes into commits and reflogs, to know its own work again."""

import re
from typing import NamedTuple


class Mark(NamedTuple):
    """The trailers of one step. A squashed commit has several steps'."""

    run: str
    step: str
    proof: str

    def __str__(self) -> str:
        return f"Treadle-Run: {self.run}\nTreadle-Step: {self.step}\nTreadle-Proof: {self.proof}\n"


def marks(message: str) -> list[Mark]:
    pattern = r"(?m)^ *Treadle-Run: (\S+)\n *Treadle-Step: (.+)\n *Treadle-Proof: (\S+)"
    return [Mark(*found) for found in re.findall(pattern, message)]


def why(step: str) -> str:
    """For the reflog, when a step lands."""
    return f"treadle: {step}"


def agent_mark(run: str) -> str:
    """The `GIT_REFLOG_ACTION` of an agent, and of the checks and hooks that may run its code."""
    return f"treadle {run} agent"
