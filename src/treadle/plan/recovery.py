"""How much recovery a step may have. The fields are spelt as in a plan's `recovery` key."""

from typing import Literal

from msgspec import Struct

ErrorClass = Literal[
    "protocol_error",
    "transport_disconnect",
    "transport_timeout",
    "provider_rate_limit",
    "provider_capacity",
    "provider_auth_claim",
    "provider_config_claim",
    "provider_runtime_claim",
    "user_cancelled",
    "approval_denied",
    "guardrail_blocked",
    "unknown",
    "context_full",
    "missing_report",
    "cli_confirmation_missing",
    "cli_confirmation_mismatch",
]


class Retry(Struct, frozen=True):
    #: Caps every class. Left out, a class that `class_attempts` does not name gets 3.
    max_attempts: int | None = None
    class_attempts: dict[ErrorClass, int] = {}
    base_delay_ms: int = 1000
    max_delay_ms: int = 30_000
    jitter: bool = True


class Repair(Struct, frozen=True):
    enabled: bool = True
    max_attempts: int = 2
    trigger_on_nominal_success_with_failed_verifier: bool = True
    trigger_on_provider_failure_with_workspace_changes: bool = True
    trigger_on_retry_exhaustion_with_workspace_changes: bool = True


class Recovery(Struct, frozen=True):
    resume_attempts: int = 2
    #: Further tries after bad news or an error that is otherwise not retried.
    recovery_attempts: int = 0
    retry: Retry = Retry()
    repair: Repair = Repair()
    max_steers: int = 3
