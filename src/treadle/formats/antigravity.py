"""PromptGrinder's options for a worker that uses Antigravity, under `runtime.antigravity`."""

from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from treadle.agents.argv import flags
from treadle.formats.files import Files
from treadle.formats.schema import TRUTHS
from treadle.plan.errors import Problem
from treadle.plan.model import Plan
from treadle.plan.nodes import Node


class _Options(Struct, frozen=True):
    tolerant: ClassVar = True
    #: These two are read with the task, as for any agent.
    model: str | None = None
    sandbox: str = ""
    executable: str | None = None
    agent: str | None = None
    effort: str | None = None
    mode: str | None = None
    print_timeout: str | None = None
    dangerously_skip_permissions: bool = False


def with_options(plan: Plan, settings: dict[str, Any], root: Path) -> tuple[Plan, list[Problem]]:
    """A worker's task, with the options given to its agent."""
    step, spec, files = plan.steps[0], plan.steps[0].agent, Files()
    if spec.name != "antigravity":
        return plan, []
    reader = files.reader("runtime.antigravity")
    given = reader.over(_Options(), Node.of(settings), "it")
    if given.mode == "plan":
        spec = replace(spec, sandbox="read-only")
    elif given.dangerously_skip_permissions and spec.sandbox != "read-only":
        spec = replace(spec, sandbox="danger-full-access")
    full, sandboxed = spec.sandbox == "danger-full-access", TRUTHS.get(given.sandbox.lower())
    if sandboxed is False and not full:
        reader.warn(0, "the sandbox stays on", "to do without it, set 'dangerously_skip_permissions: true'")
    program = given.executable
    options = {
        "--sandbox": sandboxed and full,
        "--mode": spec.sandbox != "read-only" and given.mode,
        "--print-timeout": given.print_timeout,
    }
    spec = replace(
        spec,
        program=str(root / Path(program).expanduser())
        if program and "/" in program
        else program or spec.program,
        profile=given.agent or spec.profile,
        effort=given.effort or spec.effort,
        args=tuple(flags(options)),
    )
    plan = replace(plan, steps=(replace(step, agent=spec),), warnings=(*plan.warnings, *files.warnings))
    return plan, files.problems
