"""Settings, and their precedence: flags, environment, project, user, built-in."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Struct
from msgspec.structs import replace

from treadle.agents import NAMES, TAKE_A_COMMAND
from treadle.formats import promptgrinder
from treadle.formats.amounts import Count, Dollars, Tokens
from treadle.formats.control import AgentControl, Execution
from treadle.formats.files import Files
from treadle.formats.schema import From, Reader, looks_misspelt
from treadle.formats.values import Duration, InsidePath, Message, Pattern, PositiveDuration
from treadle.formats.verify import Verify
from treadle.plan.agent import AgentSpec, Approval, Sandbox
from treadle.plan.detail import Detail, LogMode, ToolOutput
from treadle.plan.errors import suggest
from treadle.plan.model import Furnishing
from treadle.plan.nodes import Node
from treadle.plan.recovery import Recovery
from treadle.plan.script import Script


def agent_spec(text: str) -> AgentSpec:
    """`NAME`, `NAME:MODEL` or `cmd:COMMAND`."""
    name, _, rest = (part.strip() for part in text.partition(":"))
    name = "simulated" if name == "simulation" else re.sub(r"(_agent|_cli)?(_sdk)?$", "", name)
    if name not in NAMES:
        raise ValueError(f"unknown agent {name!r}", suggest(name, NAMES))
    if name in TAKE_A_COMMAND and not rest:
        raise ValueError("the command is missing", f"write '{name}:COMMAND'")
    return AgentSpec(name, program=rest) if name in TAKE_A_COMMAND else AgentSpec(name, model=rest or None)


def _reviewer(text: str) -> AgentSpec | None:
    if text == "simulated":
        raise ValueError("the simulated agent cannot judge a diff", "name a real agent")
    return None if text.lower() in ("none", "false", "no", "off") else agent_spec(text)


def _agent_or_model(text: str) -> AgentSpec:
    """A model of the step's own agent has no name yet."""
    word = text.partition(":")[0].strip()
    return agent_spec(text) if not word or looks_misspelt(word, NAMES) else AgentSpec("", model=text.strip())


Agent = Annotated[AgentSpec, From(str, agent_spec)]


class StepDefaults(Struct, frozen=True, kw_only=True):
    """The keys that both a step and a config file may set."""

    effort: str | None = None
    sandbox: Sandbox = "workspace-write"
    approval: Approval = "never"
    network: bool = False
    timeout: Duration | None = None
    idle_timeout: PositiveDuration = 1800
    check_timeout: PositiveDuration = 1800
    allow_empty: bool | None = None
    commit: Message | None = None
    recovery: Recovery = Recovery()
    simulate: Script = Script()
    protect: tuple[Pattern, ...] = ()
    must_fail_first: bool = False
    approve: bool = False
    review: Annotated[AgentSpec | None, From(str, _reviewer)] = None
    escalate: tuple[Annotated[AgentSpec, From(str, _agent_or_model)], ...] = ()
    check_retries: int = 0
    agent_control: AgentControl | None = None
    execution: Execution = Execution()


class Config(StepDefaults, frozen=True, kw_only=True):
    """The keys of `config.yaml`."""

    agent: Agent | None = None
    model: str | None = None
    #: Which plans `models.yaml` holds for. Task lists count as slices.
    model_policy: Literal["slices", "all"] = "slices"
    verify: Verify = ()
    #: The program for each agent, where it is not the one on PATH.
    programs: dict[str, str] = {}
    include_specification: bool = False
    check_inputs: tuple[Pattern, ...] | None = None
    jobs: Count | None = None
    check_jobs: Count | None = None
    copy: tuple[InsidePath, ...] = ()
    setup: tuple[str, ...] = ()
    notify: tuple[str, ...] = ()
    max_tokens: Tokens | None = None
    max_cost: Dollars | None = None
    max_time: PositiveDuration | None = None
    scheduler: promptgrinder.Scheduler = promptgrinder.Scheduler()

    @property
    def usual_agent(self) -> AgentSpec | None:
        return self.agent and replace(self.agent, model=self.model or self.agent.model)

    @property
    def furnishing(self) -> Furnishing:
        return Furnishing(self.copy, self.setup, self.check_timeout)


class DetailKeys(Struct, frozen=True, kw_only=True):
    """The fields of `Detail`, where they are set."""

    log_mode: LogMode | None = None
    tool_output: ToolOutput | None = None
    thinking: Literal["show", "hide"] | None = None
    diff: Literal["none", "stat", "full"] | None = None
    log_meta: Literal["none", "full"] | None = None
    events_mode: Literal["compact", "full", "off"] | None = None

    def over(self, detail: Detail) -> Detail:
        return detail._replace(**{key: value for key in Detail._fields if (value := getattr(self, key))})


class Flags(DetailKeys, frozen=True, kw_only=True):
    """The options of `run` that shape the Plan. They win over config files and over a step's own keys."""

    agent: Agent | None = None
    model: str | None = None
    effort: str | None = None
    sandbox: Sandbox | None = None
    network: bool | None = None
    verify: Verify = ()
    no_commit: bool = False
    run_validation: bool = False
    recovery_attempts: Annotated[int, From(int, promptgrinder.recovery_attempts)] | None = None
    include_specification: bool | None = None
    require_clean_git: bool = False
    rollback_on_failure: bool = False
    shared_context: bool = False
    read_as: Literal["list", "work-order"] | None = None
    from_step: str | None = None
    through: str | None = None
    only: tuple[str, ...] = ()
    phase: int | None = None
    remaining: bool = False
    workspace: str | None = None
    verify_first: bool | None = None
    repair: bool = False
    cli_confirmation: Literal["off", "warn", "require"] | None = None
    keep_going: bool = False
    allow_red: bool = False
    jobs: Count | None = None
    worktree: bool = False
    parallel_worktrees: bool = False
    cluster: str | None = None
    remote: str | None = None
    inputs: dict[str, str] = {}
    client: str | None = None
    bypass: bool = False
    permissions_file: str | None = None
    base_ref: str | None = None
    graft: str | None = None
    max_tokens: Tokens | None = None
    max_cost: Dollars | None = None
    max_time: PositiveDuration | None = None


def flag_of(key: str) -> str:
    return "--" + ("from" if key == "from_step" else key.replace("_", "-"))


def read_flags(files: Files, options: Mapping[str, object]) -> Flags:
    flags = Flags()
    for key, value in options.items():
        if key == "agent" and not isinstance(value, str):
            flags = replace(flags, agent=AgentSpec(type(value).__name__, instance=value))
        else:
            flags = files.reader(flag_of(key)).over(flags, Node.of({key: value}))
    return flags


def user_config() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "treadle", "config.yaml")


def read_config(files: Files, root: Path, folder: bool | None) -> Config:
    """`folder` picks among PromptGrinder's settings for slices. With `None`, those are not read."""
    config = Config()
    for reader, node in config_layers(files, root, folder):
        if node and (agent := node.get("agent")) and agent.value:
            config = replace(config, model=None)  # one that was set for another agent does not carry over
        config = reader.over(config, node)
    return config


def config_layers(files: Files, root: Path, folder: bool | None) -> Iterator[tuple[Reader, Node | None]]:
    """What each source sets, lowest first."""
    levels = [[], [], []] if folder is None else promptgrinder.levels(files, root)
    for theirs, ours in zip(levels, (user_config().parent, root / ".treadle", None), strict=True):
        for reader, settings in theirs:
            yield reader, Node.of(settings.as_ours(bool(folder)))
        if ours is None:
            continue
        if (misnamed := ours / "config.yml").exists():
            files.reader(misnamed).problem(0, "this file is not read", "rename it to config.yaml")
        yield files.reader(ours / "config.yaml"), files.yaml(ours / "config.yaml")
    for key in Config.__struct_fields__:
        if value := os.environ.get(name := f"TREADLE_{key.upper()}"):
            yield files.reader(name), Node.of({key: value})
