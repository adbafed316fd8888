"""The agent that a step asks for."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

Sandbox = Literal["read-only", "workspace-write", "danger-full-access"]
Approval = Literal["never", "on-failure", "on-request", "untrusted"]
Cost = Literal["low", "medium", "high"]


class AgentSpec(Struct, frozen=True):
    """Which agent does a step, and with what rights."""

    name: str
    #: The program to start; for `cmd` and `acp`, the whole command.
    program: str | None = None
    model: str | None = None
    effort: str | None = None
    profile: str | None = None
    sandbox: Sandbox = "workspace-write"
    approval: Approval = "never"
    network: bool = False
    web_search: bool = False
    images: tuple[Path, ...] = ()
    system_prompt: str | None = None
    append_system_prompt: str | None = None
    allowed_tools: tuple[str, ...] = ()
    max_turns: int | None = None
    #: A JSON Schema for its final message.
    output_schema: str | None = None
    #: More arguments for its program, and more folders that it may write.
    args: tuple[str, ...] = ()
    writable: tuple[Path, ...] = ()
    #: For a command: a file that gets its output too.
    transcript: Path | None = None
    #: More of its own settings, as JSON.
    settings: str | None = None
    #: What to do if it reports another model than `model`.
    confirm: Literal["off", "warn", "require"] = "off"
    #: An agent that a program has passed in, in place of the one called `name`.
    instance: object = None

    def __str__(self) -> str:
        return f"{self.name}:{self.model}" if self.model else self.name

    @property
    def label(self) -> str:
        """As a person writes it, which tells two commands apart."""
        return f"{self.name}:{self.program}" if self.name in ("cmd", "acp") else str(self)


class ModelNeeds(Struct, frozen=True):
    """What a step asks of its model, and the line at which it does."""

    max_cost: Cost | None = None
    capabilities: tuple[str, ...] = ()
    line: int = 0

    @property
    def asks(self) -> bool:
        return bool(self.max_cost or self.capabilities)
