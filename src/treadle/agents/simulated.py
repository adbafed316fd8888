"""An agent that ignores its prompt and plays the step's `simulate` script."""

from msgspec.structs import replace

from treadle.agents import failures
from treadle.agents.base import Activity, AgentError, Emit, Reply, Request, Started
from treadle.agents.traits import Traits
from treadle.plan.script import ScriptedError, ScriptedRecovery

TRAITS = Traits(pretends=True)

_SUCCESS = "STATUS: PASS\nNEXT_PROMPT_SAFE: yes"
_KINDS = {
    "protocol_error": (),
    "transport_disconnect": ("transport_error", "transport_exit"),
    "transport_timeout": (),
    "provider_rate_limit": ("rate_limit",),
    "provider_capacity": (),
    "provider_auth_claim": ("auth_error",),
    "provider_config_claim": ("config_invalid",),
    "user_cancelled": (),
    "approval_denied": (),
    "guardrail_blocked": (),
}


async def run(request: Request, emit: Emit) -> Reply:
    turn = request.turn
    emit(Started(request.conversation or "simulated"))
    emit(Activity(turn.label or ""))
    for write in turn.writes:
        path = request.repos.get(write.repo or "", request.cwd) / write.path
        emit(Activity(f"write {write.path}", "tool"))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab" if write.append else "wb") as file:
                file.write(write.text.encode())
        except OSError as error:
            return Reply("", failures.error("command_failed", f"cannot write {write.path}: {error.strerror}"))
    for message in turn.messages:
        emit(Activity(message))
    last = next((message for message in reversed(turn.messages) if message.strip()), "")
    if turn.error:
        emit(Activity(turn.error.stderr, "stderr"))
        return Reply(last, _error(turn.error))
    return Reply(last if turn.messages else _SUCCESS)


def _error(scripted: ScriptedError) -> AgentError:
    given = scripted.recovery
    if given is None or given == ScriptedRecovery():
        kinds = (kind for kind, others in _KINDS.items() if scripted.kind in (kind, *others))
        error = failures.error(next(kinds, "provider_runtime_claim"), scripted.message)
        # A scripted failure to sign in is only a claim, which a plan may choose to retry.
        return replace(error, retryable=True) if error.halts else error
    return AgentError(
        given.kind,
        scripted.message,
        retryable=given.retryable and not given.local_deterministic,
        resumable=given.resumeable,
        final=failures.error(given.kind, "").final,
        delay_ms=given.suggested_delay_ms,
        max_attempts=given.suggested_max_attempts,
    )
