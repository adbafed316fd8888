"""What a coordinator and a worker tell each other.

A `Ticket`, each `Pulse` and a `Receipt` go through Temporal, and are small. An `Order` and an `Outcome`
go through the git remote, in parcels, beside the tree, the prompt and the logs.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from treadle.agents.base import Activity, Reply
from treadle.checks.junit import Tests
from treadle.checks.site import Result
from treadle.plan.model import Budget, Step
from treadle.plan.script import Turn
from treadle.plan.usage import Usage

T = TypeVar("T")

#: The files of a parcel.
ORDER, FURNISHING, PROMPT = "order.json", "furnishing.json", "prompt"
OUTCOME, LOG, RAW_LOG = "outcome.json", "log", "log.jsonl"


class Ticket(Struct, frozen=True, kw_only=True):
    version: str
    url: str
    #: The order's parcel, which is under `folder/order`. Each try has a ref of its own beside that.
    parcel: str
    folder: str
    #: The names of the secrets that are masked in the order, and that the worker must have itself.
    secrets: list[str] = []
    #: What this call has cost already.
    usage: Usage = Usage()


class Pulse(Struct, kw_only=True):
    """How a job stands. Temporal keeps only the latest, so each repeats what is recent."""

    worker: str = ""
    #: Which try this is, from 1.
    number: int = 0
    conversation: str | None = None
    model: str | None = None
    #: That of all tries together.
    usage: Usage = Usage()
    totals: Usage | None = None
    stalled: str | None = None
    #: How many things the agent has said, and the last few.
    count: int = 0
    said: list[Activity] = []
    #: The end of the log, and where in the log that starts.
    log: bytes = b""
    log_start: int = 0


class Receipt(Struct, frozen=True):
    parcel: str
    ref: str
    pulse: Pulse


class AgentJob(Struct, frozen=True, tag=True):
    conversation: str | None
    totals: Usage
    turn: Turn
    keeps_events: bool
    env: dict[str, str]


class ChecksJob(Struct, frozen=True, tag=True):
    #: Each check, with its tests if it may stay red.
    checks: list[tuple[dict[str, Any], Tests | None]]
    old_inputs: bool


class Order(Struct, frozen=True, kw_only=True):
    run: str
    step: Step
    #: As in the step's `Progress`.
    seq: int
    number: int
    #: As in the `Plan`.
    folder: Path
    places: dict[str, tuple[str, str]]
    protected: tuple[str, ...]
    budget: Budget
    job: AgentJob | ChecksJob


class Outcome(Struct, frozen=True, kw_only=True):
    #: `None` if the agent was cut short.
    reply: Reply | None = None
    results: list[Result] = []
    #: The type and text of each event that the worker has for the journal.
    events: list[tuple[str, str]] = []


def dump(message: object, roots: Sequence[Path] = ()) -> str:
    """A path in one of the `roots` is made relative, for the other machine to `load` into its own."""

    def path(found: Path) -> str:
        return str(next((found.relative_to(root) for root in roots if found.is_relative_to(root)), found))

    # Through `json`, since msgspec refuses the file names that are not UTF-8.
    return json.dumps(msgspec.to_builtins(message, enc_hook=path))


def load(text: str | bytes, kind: type[T], root: Path = Path()) -> T:
    return msgspec.convert(
        json.loads(text), kind, dec_hook=lambda of, value: root / value if of is Path else value
    )
