"""PromptGrinder's options for a worker that uses Antigravity, under `runtime.antigravity`."""

from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from treadle.agents.argv import flags
from treadle.formats.files import Files
from treadle.formats.schema import TRUTHS
from treadle.plan.model import AgentSpec
from treadle.plan.nodes import Node


class _Options(Struct, frozen=True):
    tolerant: ClassVar = True
    sandbox: str = ""
    agent: str | None = None
    mode: str | None = None
    print_timeout: str | None = None
    dangerously_skip_permissions: bool = False


def with_options(files: Files, spec: AgentSpec, settings: dict[str, Any]) -> AgentSpec:
    """Beyond those that every agent has."""
    if spec.name != "antigravity":
        return spec
    reader = files.reader("runtime.antigravity")
    given = reader.over(_Options(), Node.of(settings), "it")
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
