"""The keys of a pipeline file."""

import re
from typing import Annotated, Any, Literal

from msgspec import Struct, field

from treadle.formats.amounts import Count
from treadle.formats.schema import From, Reader, keys_of, only
from treadle.formats.settings import StepDefaults
from treadle.formats.values import Environment, Patterns, positive_duration
from treadle.formats.verify import Verify
from treadle.plan.errors import suggest
from treadle.plan.flow import CURRENT
from treadle.plan.nodes import Node


def _seconds(text: str) -> float:
    return float(text) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", text) else positive_duration(text)


Seconds = Annotated[float, From(str, _seconds)]


class Options(Struct, frozen=True):
    """A stage may have others too, as `{words}`."""

    cmds: tuple[str, ...] = ()
    timeout: Seconds | None = None
    model: str | None = None
    idle_timeout: Seconds | None = None
    max_retries: int = 3
    on_timeout_prompt: str | None = None
    capture_events: bool = True
    extra_env: Environment = {}
    max_iterations: Count | None = None
    interval: Seconds = 0
    #: What a child run runs.
    pipeline: str | None = None


class Wires(Struct, frozen=True, kw_only=True):
    reads: dict[str, str] = field(name="in", default={})
    out: dict[str, str] = {}
    interpolation: dict[str, str] = {}
    bind: dict[str, str] = {}


class Contract(StepDefaults, frozen=True, kw_only=True):
    """What treadle adds to an agent stage."""

    verify: Verify = ()
    #: Run its checks and the project's, and call the agent only if they fail.
    verify_first: bool = False
    allowed_paths: Patterns = ()
    forbidden_paths: Patterns = ()


class StageKeys(Wires, frozen=True, kw_only=True):
    """With those of `Contract`, and `options`. Stages inside it are read by themselves."""

    name: str | None = None
    type: str | None = None
    include: str | None = None
    client: str | None = None
    prompt: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    skip_if_exists: str | None = None
    body: tuple[Any, ...] = ()
    max_iterations: Count | None = field(name="max-iterations", default=None)
    stop_when_exists: str | None = None
    parallel: tuple[Any, ...] = ()
    max_concurrent: Count | None = None
    cancel_on_bail: bool = False
    bail_policy: Literal["any", "all"] = "any"
    timeout_seconds: Seconds | None = None


class Source(Struct, frozen=True):
    type: tuple[Literal["filepath", "string"], ...] = ("string",)
    optional: bool = False


class Inputs(Wires, frozen=True, kw_only=True):
    sources: dict[str, Source] = {}
    #: Optional inputs of which at least one must be given.
    one_of: tuple[str, ...] = ()
    name: str | None = None
    type: str | None = None
    options: dict[str, Any] = {}


class Bootstrap(Struct, frozen=True):
    source: dict[str, Source] = {}
    cmds: tuple[str, ...] = ()
    launch_cmds: tuple[str, ...] = ()
    cli_out: dict[str, str] = {}
    env: str | None = None


class PipelineKeys(Struct, frozen=True):
    name: str | None = None
    description: str | None = None
    default_client: str | None = None
    base_ref: str = CURRENT
    github_integration: bool = False
    prompt_dir: str = "."
    prompts: dict[str, tuple[str, ...]] = {}
    definitions: dict[str, Any] = field(name="stage-definitions", default={})
    inputs: Inputs = Inputs()
    bootstrap: Bootstrap = Bootstrap()
    stages: tuple[Any, ...] = ()
    land: dict[str, Any] = {}


def warn_of_others(reader: Reader, node: Node, *kinds: type[Struct]) -> None:
    known = [key for kind in kinds for key in keys_of(kind)]
    for key, item in node.entries.items():
        # A key that holds only an anchor is the usual place to keep one.
        if key not in known and not key.startswith(("x-", ".", "_")):
            reader.warn(item.line, f"unknown key {key!r} is ignored", suggest(key, known))


def read_top(reader: Reader, node: Node) -> PipelineKeys:
    warn_of_others(reader, node, PipelineKeys)
    known = only(node, PipelineKeys)
    blocks: dict[str, type[Struct]] = {"inputs": Inputs, "bootstrap": Bootstrap}
    for key, kind in blocks.items():
        if (block := known.get(key)) and block.entries:
            warn_of_others(reader, block, kind)
            known.entries[key] = block = only(block, kind)
            sources = block.under("sources") or block.under("source")
            for name, source in sources.items():
                if source.value is None or source.entries:
                    warn_of_others(reader, source, Source)
                    sources[name] = only(source, Source)
    return reader.over(PipelineKeys(), known)
