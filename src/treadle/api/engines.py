"""The agents that treadle can drive, and what each can do."""

from typing import NamedTuple, get_args

from treadle import agents
from treadle.agents import api, probe
from treadle.agents.traits import MEANINGS, Option
from treadle.api import StrPath
from treadle.api.find import project_folder
from treadle.api.settings import read_project
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem, Refused, suggest
from treadle.process.pool import Pool


class Engine(NamedTuple):
    name: str
    #: How to write it after `--agent`.
    spelling: str
    #: Its program, if it has one of its own, and where that is on PATH.
    program: str | None
    path: str | None
    install: str | None
    login: str | None
    capabilities: dict[str, bool]
    #: The options that it passes on.
    options: list[str]
    max_prompt: int | None
    #: Whether treadle's tests run the real program.
    tried: bool


def engines(*, repo: StrPath | None = None) -> list[Engine]:
    """Every agent, with the program that the settings name for it. None is started."""
    project = read_project(project_folder(repo))
    return [_engine(AgentSpec(name, program=project.program(name))) for name in agents.NAMES]


def engine(name: str, *, repo: StrPath | None = None) -> Engine:
    if name not in agents.NAMES:
        raise Refused(Problem(f"unknown agent {name!r}", suggest(name, agents.NAMES)))
    return _engine(AgentSpec(name, program=read_project(project_folder(repo)).program(name)))


def _engine(spec: AgentSpec) -> Engine:
    name, pool = spec.name, Pool()
    traits = agents.agent(spec).TRAITS
    model = "[:MODEL]" if "model" in traits.honours and not traits.pretends else ""
    return Engine(
        name,
        name + (":COMMAND" if name in agents.TAKE_A_COMMAND else ":MODEL" if name in api.URLS else model),
        traits.program and (spec.program or traits.program),
        traits.program and probe.which(probe.program_of(spec, traits, pool), pool),
        traits.install,
        traits.login,
        {capability: capability in traits.can for capability in MEANINGS},
        [option for option in get_args(Option) if option in traits.honours],
        traits.max_prompt,
        traits.tried,
    )
