"""The `agent_control` and `execution` blocks, which packets and slices share."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from treadle.formats import verify
from treadle.formats.amounts import Count
from treadle.formats.schema import Reader
from treadle.plan.clauses import Clause, Command, PathClause
from treadle.plan.model import Control
from treadle.plan.recovery import Recovery, Repair


class AgentControl(Struct, frozen=True):
    finding = "invalid_agent_control"
    enabled: bool = True
    default_action: Literal["continue", "repeat"] = "continue"
    max_iterations: Count = 20
    completion_verify: verify.Verify = ()

    def __post_init__(self) -> None:
        if self.enabled and not self.completion_verify:
            raise ValueError(
                "it needs a 'completion_verify' that is not empty", "that is what proves a 'finish'"
            )

    def resolved(self, names: Mapping[str, str]) -> Control | None:
        if not self.enabled:
            return None
        return Control(
            self.default_action, self.max_iterations, verify.resolve(self.completion_verify, names)
        )


class Execution(Struct, frozen=True):
    finding = "invalid_execution_policy"
    completion: Literal["verifier_owned", "agent_owned"] = "verifier_owned"
    incomplete: Literal["fail", "repeat"] = "fail"
    max_iterations: Count = 20

    def __post_init__(self) -> None:
        if (self.completion == "agent_owned") != (self.incomplete == "repeat"):
            raise ValueError("'agent_owned' goes with 'incomplete: repeat', and 'verifier_owned' with 'fail'")

    def habits(
        self, recovery: Recovery, checks: tuple[Clause, ...], reader: Reader, line: int
    ) -> dict[str, Any]:
        """Where the agent owns completion, unmet checks are repaired many times, and make up for no error."""
        if self.completion != "agent_owned":
            return {"recovery": recovery}
        if any(isinstance(check, Command) for check in checks):
            reader.problem(
                line, "with 'agent_owned', 'verify' may have no commands", kind="agent_owned_verify_commands"
            )
        if not any(isinstance(check, PathClause) for check in checks):
            cause = "with 'agent_owned', 'verify' needs a clause that looks at a file"
            reader.problem(line, cause, kind="agent_owned_structural_evidence_required")
        repair = Repair(True, self.max_iterations - 1, True, False, False)
        return {"recovery": replace(recovery, repair=repair), "overridable": False, "verify_first": None}
