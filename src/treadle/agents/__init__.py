"""The agents. Each is a module that meets `base.Agent`, and is imported only when it is used."""

import shutil
from importlib import import_module
from typing import cast

from treadle.agents.base import Agent

NAMES = ("codex", "claude", "cmd", "simulated")


def agent(name: str) -> Agent:
    return cast(Agent, import_module(f"treadle.agents.{name}"))


def default_name() -> str:
    """Codex, or the only one installed."""
    return "claude" if shutil.which("claude") and not shutil.which("codex") else "codex"
