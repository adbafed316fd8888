"""PromptGrinder's `runtime` settings: the options of the agents that named workers use."""

from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from treadle import agents
from treadle.agents.traits import Capability
from treadle.formats import promptgrinder
from treadle.formats.files import Files
from treadle.formats.schema import TRUTHS
from treadle.plan.model import AgentSpec, Approval, Sandbox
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
    if spec.name == "antigravity" and str(settings.get("sandbox")).lower() in TRUTHS:  # its own switch
        settings = settings | {"sandbox": None}
    given = reader.over(_Options(), Node.of(settings), "it")
    for capability, needed in given.required_capabilities.items():
        if needed and capability not in agents.agent(spec).TRAITS.can:
            cause = f"the agent {spec.name} lacks the capability {capability!r}"
            reader.problem(
                0, cause, "choose another agent with --runtime, or do not require it", "capability"
            )
    if (program := given.executable) and spec.name not in agents.TAKE_A_COMMAND:
        spec = replace(spec, program=str(root / Path(program).expanduser()) if "/" in program else program)
    given = replace(given, model=None, sandbox=None if spec.sandbox == "read-only" else given.sandbox)
    return replace(spec, **{k: v for k, v in asdict(given).items() if v is not None and hasattr(spec, k)})
