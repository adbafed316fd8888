"""Each service as a model of pydantic-ai's, and its errors as our kinds."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from pydantic_ai import exceptions as errors
from pydantic_ai.models import Model

from treadle.agents import failures
from treadle.agents.base import AgentError
from treadle.plan.agent import AgentSpec

#: The client's own, for each request. A turn makes hundreds, and a passing fault should not cost an attempt.
RETRIES = 2
#: The longest wait that is left to the client, which says nothing meanwhile.
_SHORT_WAIT_SECONDS = 60

# The first that fits wins.
_KINDS = (
    (errors.UsageLimitExceeded, "limit_reached"),
    (errors.ContentFilterError, "guardrail_blocked"),
    (errors.ModelQuotaExceededError, "quota"),
    (errors.ModelRateLimitError, "provider_rate_limit"),
    (errors.ModelUnavailableError, "overloaded"),
    (errors.ModelContextWindowExceededError, "context_full"),
    (errors.ModelAuthenticationError, "provider_auth_claim"),
    (errors.ModelNotFoundError, "unknown_model"),
    (errors.ModelTimeoutError, "transport_timeout"),
    (errors.ModelConnectionError, "transport_disconnect"),
    (errors.UnexpectedModelBehavior, "protocol_error"),
)


@asynccontextmanager
async def connect(spec: AgentSpec, key: str, url: str, elsewhere: bool) -> AsyncIterator[Model]:
    """`elsewhere` says that `url` is not the service's own."""
    name = spec.model or ""
    key = key or "none"  # given no key, a client looks for one in the process's environment
    if spec.name == "anthropic":
        from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        http = DefaultAsyncHttpxClient(event_hooks={"response": [_leave_long_waits]})
        async with AsyncAnthropic(
            api_key=key, base_url=url, max_retries=RETRIES, http_client=http
        ) as anthropic:
            yield AnthropicModel(name, provider=AnthropicProvider(anthropic_client=anthropic))
        return

    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    async with AsyncOpenAI(api_key=key, base_url=url, max_retries=RETRIES) as client:
        if spec.name == "openrouter":
            yield OpenRouterModel(name, provider=OpenRouterProvider(openai_client=client))
        elif spec.name == "openai" and not elsewhere:
            yield OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))
        else:  # Chat Completions is what every other server speaks
            yield OpenAIChatModel(name, provider=OpenAICompatibleProvider(spec.name, openai_client=client))


async def _leave_long_waits(response: Any) -> None:
    """Anthropic's client would sleep for as long as it is told, and be ended as silent."""
    wait = response.headers.get("retry-after", "0")
    if not wait.isdecimal() or int(wait) > _SHORT_WAIT_SECONDS:
        response.headers["x-should-retry"] = "false"


def failure(error: Exception) -> AgentError:
    text = str(error)
    kind = next((kind for category, kind in _KINDS if isinstance(error, category)), failures.kind_of(text))
    if isinstance(error, errors.ModelConnectionError) and error.phase == "connect":
        return failures.error("unreachable", f"{text} ({error.__cause__ and error.__cause__.__cause__})")
    if isinstance(error, errors.ModelRateLimitError | errors.ModelQuotaExceededError):
        # A key's limits are by the minute, and a long turn meets them often. Waiting spends no attempt.
        if error.retry_after and kind != "quota":
            return failures.error("usage_limit", text, time.time() + error.retry_after)
        if failures.kind_of(text) == "usage_limit":
            kind = "usage_limit"
    return failures.error(kind, text)
