"""The keys of a slice's front matter, and the part of the prompt that is made from them."""

from typing import Annotated, ClassVar, Literal

from msgspec import Struct

from treadle.formats.amounts import Count
from treadle.formats.names import StepType
from treadle.formats.schema import From
from treadle.formats.settings import Agent, StepDefaults
from treadle.formats.values import (
    Environment,
    InsidePath,
    Pattern,
    Patterns,
    Prose,
    Slug,
    concrete_path,
    not_empty,
)
from treadle.formats.verify import Verify
from treadle.plan.agent import Approval, Cost, Sandbox

Strings = Annotated[tuple[str, ...], From(list[str])]
ExpectedPaths = Annotated[tuple[str, ...], From(list[Annotated[str, From(str, concrete_path)]])]

#: The keys that the agent is told of, with their headings.
_TOLD = {
    "id": "Task ID",
    "type": "Task Type",
    "role": "Role",
    "depends_on": "Dependencies",
    "context_mode": "Context Mode",
    "acceptance_criteria": "Acceptance Criteria",
    "allowed_paths": "Allowed Paths",
    "forbidden_paths": "Forbidden Paths",
    "protect": "Protected Paths",
    "expected_paths": "Expected Paths",
    "validation": "Validation",
}


class Engine(Struct, frozen=True):
    short: ClassVar = "name"
    name: Agent | None = None
    model: str | None = None
    max_cost: Cost | None = None
    capabilities: tuple[str, ...] | None = None
    effort: str | None = None
    profile: str | None = None
    sandbox: Sandbox | None = None
    approval: Approval | None = None
    web_search: bool | None = None
    images: Strings | None = None


class FrontMatter(StepDefaults, frozen=True, kw_only=True):
    aliases: ClassVar[dict[str, str]] = {"agent": "engine"}

    id: Slug | None = None
    type: StepType | None = None
    role: Slug | None = None
    depends_on: Strings | None = None
    context_mode: Literal["shared", "fresh"] | None = None
    acceptance_criteria: Prose = ()
    validation: Prose = ()
    allowed_paths: Annotated[tuple[str, ...], From(list[Pattern], not_empty)] = ()
    forbidden_paths: Patterns = ()
    expected_paths: ExpectedPaths | None = None
    engine: Engine = Engine()
    web_search: bool = False
    images: Strings = ()
    working_directory: InsidePath = "."
    labels: Strings = ()
    env: Environment = {}
    gate_outcome: Literal["BLOCKED"] | None = None
    verify: Verify = ()
    lane: Slug | None = None
    priority: Count | None = None

    def semantics(self) -> str:
        """Empty where none of its keys is set."""
        text = ""
        for key, heading in _TOLD.items():
            if values := getattr(self, key):
                text += f"\n\n## {heading}\n\n- " + (
                    values if isinstance(values, str) else "\n- ".join(values)
                )
        return text and f"# Task Semantics (v3){text}"
