"""Making the state folder and the user's config file. Nothing is installed."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

from treadle import agents
from treadle.api.doctor import Diagnosis
from treadle.formats.settings import user_config
from treadle.journal.home import home, make_home
from treadle.plan.agent import AgentSpec

_CONFIG = """\
# Your settings for treadle. A project's .treadle/config.yaml wins over them.
# To see them all, with their sources: treadle defaults
{agent}
# sandbox: workspace-write
# jobs: 1
"""


class Mutation(NamedTuple):
    action: Literal["make_folder", "back_up", "write"]
    path: str
    #: What is written.
    content: str | None = None


def mutations(diagnosis: Diagnosis, replace: bool = False) -> list[Mutation]:
    """What is left to do. A config file that is there stays, or with `replace` is moved to a backup."""
    found = [] if home().is_dir() else [Mutation("make_folder", str(home()))]
    config, text = user_config(), _CONFIG.format(agent=_agent_line(diagnosis))
    if os.path.lexists(config):
        if not replace or (config.is_file() and config.read_bytes() == text.encode()):
            return found
        backups = (f"{config}.backup-{number}" for number in count(1))
        found.append(Mutation("back_up", next(name for name in backups if not os.path.lexists(name))))
    return [*found, Mutation("write", str(config), text)]


def _agent_line(diagnosis: Diagnosis) -> str:
    """An agent is chosen only where the built-in one is not ready, and another is."""
    passed = {check.id for check in diagnosis.checks if check.status == "pass"}
    ready = [name for name in agents.NAMES if f"agent.{name}" in passed]
    ready = [name for name in ready if agents.agent(AgentSpec(name)).TRAITS.program]
    default = agents.default_name()
    return f"agent: {ready[0]}" if ready and default not in ready else f"# agent: {default}"


def apply(todo: Iterable[Mutation]) -> None:
    for action, path, content in todo:
        if action == "make_folder":
            make_home()
        elif action == "back_up":
            user_config().rename(path)
        else:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            with open(path, "x") as file:  # never over one that appeared while we asked
                file.write(content or "")
