"""The kinds of agent error, and how to recognise them in what an agent says."""

import re
from itertools import islice

from treadle.agents.base import AgentError

_RESUMABLE = {"protocol_error", "transport_disconnect", "transport_timeout"}
_RETRYABLE = _RESUMABLE | {
    "provider_rate_limit",
    "provider_capacity",
    "provider_config_claim",
    "provider_runtime_claim",
    "context_full",
    "missing_report",
    "unknown",
}
_WAITS = {"usage_limit", "overloaded", "unreachable"}
_HALTS = {"provider_auth_claim", "quota", "unknown_model", "sandbox", "cannot_start"}
_FINAL = {"user_cancelled", "approval_denied", "guardrail_blocked"}

# The first that matches wins.
_WORDS = (
    ("provider_rate_limit", r"temporarily limiting"),
    ("usage_limit", r"usage limit|hit your .{0,30}limit|exhausted your .{0,30}(quota|capacity)"),
    ("quota", r"quota exceeded|exceeded your current quota|credit balance|out of credits"),
    ("provider_rate_limit", r"rate limit|too many requests|status:? 429"),
    ("provider_auth_claim", r"not (logged|signed) in|status:? 401|unauthorized|(invalid|incorrect) api key"),
    ("provider_auth_claim", r"api key (not valid|is missing)|authentication (failed|required)"),
    ("provider_auth_claim", r"set an auth method|no authentication information|(no|missing) api key"),
    ("provider_auth_claim", r"must specify the \w+_API_KEY"),
    ("context_full", r"context window|prompt is too long|token count.{0,30} exceeds"),
    ("unknown_model", r"models?\b.{0,200}(does not exist|not supported|not found)"),
    ("unknown_model", r"issue with the selected model"),
    ("lost_conversation", r"no rollout found|no conversation found|already has an active writer"),
    ("unknown_model", r"cannot use this model|model .{0,100} from --model flag is not available"),
    ("lost_conversation", r"invalid session identifier|no previous sessions|session not found"),
    ("lost_conversation", r"no session, task"),
    ("overloaded", r"at capacity|overloaded|status:? (503|529)|temporarily unavailable"),
    ("unreachable", r"waiting for network|error sending request|connection (refused|failed|error)"),
    ("unreachable", r"fetch failed|(unable to|cannot|could not) connect"),
    ("transport_disconnect", r"disconnected|connection reset|connection .{0,20}lost"),
    ("transport_disconnect", r"error: terminated|end of file before message"),
    ("transport_timeout", r"timeout|timed out"),
    ("protocol_error", r"protocol error"),
)
_SIGNED_OUT = (
    r"(error: *)?(you are |you're )?"
    r"(not (logged|signed) in|invalid api key\W+please|please (run /login|(log|sign) ?in))"
)
_DENIAL = r"deny [\w-]+ .*|patch rejected: .*|.*[:\]] (Read-only file system|Operation not permitted)(: .*)?"

NO_SANDBOX = "or, in a throwaway machine, use --sandbox danger-full-access"


def error(kind: str, message: str, until: float | None = None) -> AgentError:
    return AgentError(
        kind,
        message.strip()[-1000:],
        retryable=kind in _RETRYABLE,
        resumable=kind in _RESUMABLE,
        waits=kind in _WAITS,
        until=until,
        halts=kind in _HALTS,
        final=kind in _FINAL,
    )


def told(message: str, kind: str | None = None, until: float | None = None) -> AgentError:
    """The error that an agent's own words tell of, unless it has given its `kind`."""
    return error(kind or kind_of(message), message, until)


def kind_of(message: str) -> str:
    found = (kind for kind, words in _WORDS if re.search(words, message, re.IGNORECASE))
    return next(found, "provider_runtime_claim")


def denials(output: str) -> list[str]:
    """The lines of a tool's output that tell of a sandbox's refusal."""
    is_denial = re.compile(_DENIAL).fullmatch
    lines = (line[0] for line in re.finditer(r"[^\r\n]+", output))  # there may be millions
    return list(islice((line for line in lines if len(line) < 500 and is_denial(line)), 20))


def signed_out(message: str) -> AgentError | None:
    """Some CLIs say that they are not signed in as if it were an answer, and exit 0."""
    if len(message) < 300 and re.match(_SIGNED_OUT, message.strip(), re.IGNORECASE):
        return error("provider_auth_claim", message)
    return None
