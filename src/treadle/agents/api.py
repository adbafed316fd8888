"""Models that are called through their API, with no CLI. Only a turn imports the library, which is slow."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from treadle.agents import fence
from treadle.agents.base import Emit, Readiness, Reply, Request
from treadle.agents.traits import USUAL, Traits
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem, suggest
from treadle.process.pool import Pool

#: Where each service is, unless NAME_BASE_URL says otherwise. Its key is in NAME_API_KEY.
URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "xai": "https://api.x.ai/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")


def access(name: str, env: Mapping[str, str]) -> tuple[str, str]:
    """A service's key, and the URL of another server in its place. Each is empty if there is none."""
    key, url = (env.get(f"{name.upper()}_{part}", "").strip() for part in ("API_KEY", "BASE_URL"))
    url = url.rstrip("/")
    return key, "" if url == URLS[name] else url


async def _prices(spec: AgentSpec, root: Path, pool: Pool) -> bool:
    """A service's prices say nothing of another server. OpenRouter reports its own."""
    if access(spec.name, pool.env)[1]:
        return False
    from genai_prices import Usage, calc_price

    try:
        return spec.name == "openrouter" or bool(calc_price(Usage(), spec.model or "", provider_id=spec.name))
    except LookupError:
        return False


TRAITS = Traits(
    can=USUAL | {"sandbox", "images", "output_schema", "tokens", "cost"},
    honours=frozenset({"model", "effort", "network", "system_prompt", "append_system_prompt", "max_turns"}),
    install="pip install '.[api]', in treadle's clone",
    prices=_prices,
)


def _no_access(name: str, env: Mapping[str, str]) -> Problem | None:
    key, url = access(name, env)
    variable = name.upper()
    if not (key or url):
        return Problem(f"{variable}_API_KEY is not set", f"set it, or {variable}_BASE_URL for a local server")
    if not (key.isascii() and key.isprintable()):
        return Problem(f"{variable}_API_KEY holds a character that no key has", "copy it again")
    if url and not _is_url(url):
        return Problem(f"{variable}_BASE_URL is not a URL", "write it like http://localhost:11434/v1")
    return None


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


async def check(spec: AgentSpec, root: Path, pool: Pool, found: Readiness) -> None:
    if not all(map(find_spec, ("pydantic_ai", "anthropic" if spec.name == "anthropic" else "openai"))):
        found.problems.append(Problem(f"{spec.name}: models need an extra", f"install it: {TRAITS.install}"))
    form = "MAKER/MODEL" if spec.name == "openrouter" else "MODEL"
    if not spec.model or ("/" in form and "/" not in spec.model):
        found.problems.append(Problem(f"{str(spec)!r} names no {form}", f"write '{spec.name}:{form}'"))
    if spec.effort and spec.effort not in _EFFORTS:
        found.problems.append(Problem(f"'effort' cannot be {spec.effort!r}", suggest(spec.effort, _EFFORTS)))
    if spec.sandbox != "danger-full-access":
        found.problems += await fence.problems(pool)
    if problem := _no_access(spec.name, pool.env):
        found.problems.append(problem)
    if spec.args:
        found.warnings.append(Problem(f"{spec.name} has no program, so 'args' is not used"))


async def run(request: Request, emit: Emit) -> Reply:
    from treadle.agents import api_models, api_turn

    name = request.spec.name
    key, url = access(name, request.environ)
    async with api_models.connect(request.spec, key, url or URLS[name], elsewhere=bool(url)) as model:
        return await api_turn.Turn(request, emit, priced=not url).take(model)
