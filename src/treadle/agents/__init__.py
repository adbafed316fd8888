"""The agents. Each is a module that meets `base.Agent`, and is imported only when it is used."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from treadle.plan.model import AgentSpec

if TYPE_CHECKING:  # loading a plan needs only the names
    from treadle.agents.base import Agent

_API = ("openai", "anthropic", "xai", "openrouter")
NAMES = ("codex", "claude", "cmd", "simulated", *_API)


def agent(spec: AgentSpec) -> "Agent":
    module = "api" if spec.name in _API else spec.name
    return cast("Agent", spec.instance or import_module(f"treadle.agents.{module}"))


def default_name() -> str:
    """Codex, or the only one installed."""
    import shutil

    return "claude" if shutil.which("claude") and not shutil.which("codex") else "codex"
