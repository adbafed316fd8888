"""PromptGrinder's `runtime` settings: the options of the agents that named workers use."""

from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from treadle import agents
from treadle.agents.argv import flags
from treadle.agents.traits import Capability
from treadle.formats import promptgrinder
from treadle.formats.files import Files
from treadle.formats.schema import TRUTHS, Reader
from treadle.plan.agent import AgentSpec, Approval, Sandbox
from treadle.plan.nodes import Node


class _Options(Struct, frozen=True):
    tolerant: ClassVar = True
    #: It is given with the task, so that `models.yaml` has its say.
    model: str | None = None
    effort: str | None = None
    profile: str | None = None
    sandbox: Sandbox | None = None
    approval: Approval | None = None
    network: bool | None = None
    web_search: bool | None = None
    executable: str | None = None
    required_capabilities: dict[Capability, bool] = {}


class _Antigravity(Struct, frozen=True):
    tolerant: ClassVar = True
    sandbox: str = ""
    agent: str | None = None
    mode: str | None = None
    print_timeout: str | None = None
    dangerously_skip_permissions: bool = False


def setting(root: Path, key: str) -> Any:
    """`runtime.KEY`, merged from every source. What is wrong with those is reported with the config."""
    found = None
    for level in promptgrinder.layers(Files(), root):
        for _, node in level:
            if (group := node and node.get("runtime")) and (one := group.get(key)):
                found = _merged(found, one.plain())
    return found


def _merged(low: Any, high: Any) -> Any:
    if isinstance(low, dict) and isinstance(high, dict):
        return low | {key: _merged(low.get(key), value) for key, value in high.items()}
    return low if high is None else high


def configured(files: Files, spec: AgentSpec, settings: dict[str, Any], root: Path) -> AgentSpec:
    """The settings win over a task's own keys, but never give more rights to one that is read-only."""
    reader = files.reader(f"runtime.{spec.name}")
    own_switch = spec.name == "antigravity" and str(settings.get("sandbox")).lower() in TRUTHS
    given = reader.over(_Options(), Node.of(settings | {"sandbox": None} if own_switch else settings), "it")
    for capability, needed in given.required_capabilities.items():
        if needed and capability not in agents.agent(spec).TRAITS.can:
            cause = f"the agent {spec.name} lacks the capability {capability!r}"
            hint = "choose another agent with --runtime, or do not require it"
            reader.problem(0, cause, hint, "capability")
    if (program := given.executable) and spec.name not in agents.TAKE_A_COMMAND:
        spec = replace(spec, program=str(root / Path(program).expanduser()) if "/" in program else program)
    given = replace(given, model=None, sandbox=None if spec.sandbox == "read-only" else given.sandbox)
    spec = replace(spec, **{k: v for k, v in asdict(given).items() if v is not None and hasattr(spec, k)})
    return _for_antigravity(reader, spec, settings) if spec.name == "antigravity" else spec


def _for_antigravity(reader: Reader, spec: AgentSpec, settings: dict[str, Any]) -> AgentSpec:
    given = reader.over(_Antigravity(), Node.of(settings), "it")
    if given.mode == "plan":
        spec = replace(spec, sandbox="read-only")
    elif given.dangerously_skip_permissions and spec.sandbox != "read-only":
        spec = replace(spec, sandbox="danger-full-access")
    full, sandboxed = spec.sandbox == "danger-full-access", TRUTHS.get(given.sandbox.lower())
    if sandboxed is False and not full:
        reader.warn(0, "the sandbox stays on", "to do without it, set 'dangerously_skip_permissions: true'")
    options = {
        "--sandbox": sandboxed and full,
        "--mode": spec.sandbox != "read-only" and given.mode,
        "--print-timeout": given.print_timeout,
    }
    return replace(spec, profile=given.agent or spec.profile, args=tuple(flags(options)))
