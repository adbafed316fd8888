"""The agents. Each is a module, which is imported only when it is used."""

from functools import cache
from typing import TYPE_CHECKING, cast

from treadle.plan.agent import AgentSpec

if TYPE_CHECKING:  # loading a plan needs only the names
    from treadle.agents.base import Agent

#: Each agent's module in this package.
MODULES = {
    "codex": "codex",
    "claude": "claude",
    "gemini": "gemini",
    "opencode": "opencode",
    "copilot": "copilot",
    "amp": "amp",
    "cursor": "cursor",
    "antigravity": "antigravity",
    **dict.fromkeys(("openai", "anthropic", "xai", "openrouter"), "api"),
    "acp": "acp",
    "cmd": "cmd",
    "simulated": "simulated",
}
#: After these names and a colon comes a command, and not a model.
TAKE_A_COMMAND = ("acp", "cmd")
NAMES = MODULES.keys()


def agent(spec: AgentSpec) -> "Agent":
    """A loader may also name a module that people cannot, such as `shell`."""
    return cast("Agent", spec.instance) or _adapter(MODULES.get(spec.name, spec.name))


@cache
def _adapter(module: str) -> "Agent":
    from treadle.agents.adapter import Adapter

    return Adapter(module)


def default_name() -> str:
    """Codex, or the only one installed. Asking each module for its program would slow every load."""
    import shutil

    clis = (name for name in NAMES if name == MODULES[name] and name not in (*TAKE_A_COMMAND, "simulated"))
    programs = {"cursor": "cursor-agent", "antigravity": "agy"}
    installed = [name for name in clis if shutil.which(programs.get(name, name))]
    return installed[0] if len(installed) == 1 else "codex"
