"""What the simulated agent plays. The fields are spelt as in a plan's `simulate` key."""

from typing import ClassVar

from msgspec import Struct, field

_FLAGS = ("retryable", "resumeable", "repairable", "local_deterministic", "remote_claim")


class Write(Struct, frozen=True):
    path: str = "simulated.out"
    text: str = ""
    append: bool = False
    repo: str | None = None


class ScriptedRecovery(Struct, frozen=True):
    aliases: ClassVar = {f"{flag}?": flag for flag in _FLAGS}
    kind: str = field(name="class", default="unknown")
    retryable: bool = False
    resumeable: bool = False
    repairable: bool = False
    local_deterministic: bool = False
    remote_claim: bool = False
    suggested_delay_ms: int | None = None
    suggested_max_attempts: int | None = None


class ScriptedError(Struct, frozen=True):
    short: ClassVar = "kind"
    kind: str = "provider_runtime_claim"
    message: str = "simulated failure"
    stderr: str = ""
    recovery: ScriptedRecovery | None = None


class Turn(Struct, frozen=True):
    label: str | None = None
    writes: tuple[Write, ...] = ()
    messages: tuple[str, ...] = ()
    error: ScriptedError | None = None


class Script(Struct, frozen=True):
    attempts: tuple[Turn, ...] = ()
    resume: tuple[Turn, ...] = ()
