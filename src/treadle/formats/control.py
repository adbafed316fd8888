"""The `agent_control` and `execution` blocks, which packets and slices share."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from treadle.formats import verify
from treadle.formats.amounts import Count
from treadle.formats.files import Document
from treadle.plan.clauses import Clause, Command, PathClause
from treadle.plan.model import Control, Step
from treadle.plan.recovery import Repair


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

    def applied(self, step: Step, checks: tuple[Clause, ...], document: Document) -> Step:
        """Where the agent owns completion, unmet checks are repaired many times, and make up for no error."""
        if self.completion != "agent_owned":
            return step
        if any(isinstance(check, Command) for check in checks):
            cause = "with 'agent_owned', 'verify' may have no commands"
            document.problem("verify", cause, kind="agent_owned_verify_commands")
        if not any(isinstance(check, PathClause) for check in checks):
            cause = "with 'agent_owned', 'verify' needs a clause that looks at a file"
            document.problem("verify", cause, kind="agent_owned_structural_evidence_required")
        recovery = replace(step.recovery, repair=Repair(True, self.max_iterations - 1, True, False, False))
        return replace(step, recovery=recovery, overridable=False, verify_first=None)
