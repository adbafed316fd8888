"""What an agent declares about itself."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from treadle.plan.agent import AgentSpec

if TYPE_CHECKING:  # loading a plan starts no program
    from treadle.process.pool import Pool

Capability = Literal[
    "headless", "structured_output", "working_directory", "interactive", "session_resume", "sandbox",
    "approval", "environment", "images", "web_search", "tokens", "cost", "output_schema", "read_only",
]  # fmt: skip
#: The fields of `AgentSpec` that an agent may have no use for.
Option = Literal[
    "model", "effort", "profile", "network", "system_prompt", "append_system_prompt", "allowed_tools",
    "max_turns",
]  # fmt: skip

MEANINGS: dict[Capability, str] = {
    "headless": "works with nobody at the terminal",
    "working_directory": "works in the folder that it is given",
    "environment": "takes environment variables",
    "structured_output": "reports what it does as events",
    "session_resume": "goes on in an earlier conversation",
    "sandbox": "runs its commands in a sandbox",
    "read_only": "can be kept from changing files",
    "approval": "takes an approval policy",
    "images": "takes images with the prompt",
    "output_schema": "shapes its answer by a JSON Schema",
    "web_search": "searches the web, where the step allows it",
    "tokens": "reports its tokens",
    "cost": "reports its cost",
    "interactive": "talks with a person during a step",
}

#: What any program that we can start has.
BASICS: frozenset[Capability] = frozenset({"headless", "working_directory", "environment"})
#: What every coding agent's CLI has.
USUAL: frozenset[Capability] = BASICS | {"structured_output", "session_resume", "read_only"}


class Traits(NamedTuple):
    can: frozenset[Capability] = BASICS
    #: The longest prompt that it takes, in characters.
    max_prompt: int | None = None
    #: Whether it is worth starting again after it has failed.
    retried: bool = True
    #: Its program on PATH, where it has one, and the command that installs it.
    program: str | None = None
    install: str | None = None
    #: The words that `PROGRAM SUBCOMMAND --help` must show, and those that only some steps use.
    subcommand: tuple[str, ...] = ()
    needs: str = ""
    needs_for: Callable[[AgentSpec], Mapping[str, object]] = lambda spec: {}
    #: Arguments with which the program exits 0 only when it is signed in, and the command that signs in.
    login_check: tuple[str, ...] = ()
    login: str | None = None
    #: Whether treadle's tests run the real program.
    tried: bool = True
    #: Where else its program may be, if not on PATH under that name.
    elsewhere: tuple[str, ...] = ()
    #: The options that it passes on. Any other gets a warning.
    honours: frozenset[Option] = frozenset({"model"})
    #: Its own settings, and not the step, decide whether its sandbox has the network.
    own_network: bool = False
    #: Where its `cost` does not cover every model: whether it covers this one, in this repository.
    prices: Callable[[AgentSpec, Path, "Pool"], Awaitable[bool]] | None = None
    #: It stands in for any agent, so no step asks too much of it.
    pretends: bool = False
