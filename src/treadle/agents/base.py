"""What an agent is: something that turns a request into events and a reply."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct
from msgspec.structs import force_setattr

from treadle.agents import sound
from treadle.agents.traits import Traits
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import Log
from treadle.process.pool import Pool


class Request(Struct, frozen=True, kw_only=True):
    spec: AgentSpec
    step: str
    attempt: int
    prompt: str
    cwd: Path
    repos: dict[str, Path]
    #: Folders beyond `cwd` that a sandbox must let it write.
    writable: tuple[Path, ...]
    env: dict[str, str]
    #: The conversation to go on in, and its usage so far as the agent counts it.
    conversation: str | None
    totals: Usage
    #: What the simulated agent plays.
    turn: Turn
    pool: Pool
    log: Log
    #: For its events as it prints them.
    raw_log: Log
    #: Whether the step's scope lets it change a file, for an agent that asks first.
    in_scope: Callable[[Path], bool] = lambda _: True

    @property
    def environ(self) -> dict[str, str]:
        """All that the agent inherits."""
        return self.pool.env | self.env


class AgentError(Struct, frozen=True):
    """Why an agent did not finish. `failures.py` knows what each kind allows."""

    kind: str
    message: str
    retryable: bool = False
    resumable: bool = False
    #: It will pass by itself, so the run waits; `until` is when, if the agent said.
    waits: bool = False
    until: float | None = None
    #: No other step would fare better.
    halts: bool = False
    #: Neither passing checks nor a repair can make up for it.
    final: bool = False
    delay_ms: int | None = None
    max_attempts: int | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "message", sound.text(self.message))
        force_setattr(self, "until", sound.number(self.until))


class Reply(Struct, frozen=True):
    message: str = ""
    error: AgentError | None = None
    #: The actions that the sandbox or the permission mode refused.
    denied: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "message", sound.text(self.message))
        force_setattr(self, "denied", tuple(map(sound.text, self.denied)))


class Started(Struct, frozen=True):
    conversation: str | None = None
    model: str | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "conversation", sound.name(self.conversation))
        force_setattr(self, "model", sound.name(self.model))


class Activity(Struct, frozen=True):
    """What the agent is doing now. With no text, only a sign of life."""

    text: str = ""
    kind: Literal["message", "thinking", "tool", "tool_output", "tool_failed", "stderr", "output"] = "message"
    #: Whether the text is in the step's log already.
    logged: bool = False

    def __post_init__(self) -> None:
        force_setattr(self, "text", sound.text(self.text))


class Stalled(Struct, frozen=True):
    """The agent is alive, and waiting for its service."""

    reason: str


class Spent(Struct, frozen=True):
    """This call's usage so far, and the conversation's `totals`."""

    usage: Usage
    totals: Usage | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "usage", sound.usage(self.usage))
        force_setattr(self, "totals", self.totals and sound.usage(self.totals))


AgentEvent = Started | Activity | Stalled | Spent
Emit = Callable[[AgentEvent], None]


class Readiness(Struct):
    problems: list[Problem] = []
    warnings: list[Problem] = []


class Agent(Protocol):
    """A subclass needs only `run`."""

    TRAITS: Traits = Traits()

    async def check(self, spec: AgentSpec, root: Path, pool: Pool) -> Readiness:
        """Whether it can do what `spec` asks, on this machine. This calls no model."""
        return Readiness()

    async def run(self, request: Request, emit: Emit) -> Reply:
        """One turn. Cancelling it ends the agent."""

    def tidy(self, cwd: Path, root: Path) -> None:
        """Remove what the agent's own machinery leaves in a checkout when it is cut short."""
