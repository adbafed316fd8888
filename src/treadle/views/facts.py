"""What `watch` and the reports say of a step."""

from treadle.journal.history import StepHistory, Stint
from treadle.journal.records import StepStatus
from treadle.plan.flow import COMMAND
from treadle.views import models
from treadle.views.text import PROOFS, length, spend


def is_command(step: StepStatus) -> bool:
    """So are an approval and a child run. No agent's word is taken for any of them."""
    return step.agent == COMMAND


def title(step: StepStatus) -> str:
    """Empty where its id says the same."""
    return "" if step.title in (step.id, step.id.rpartition("/")[2]) else step.title


def verdict(step: StepStatus, past: StepHistory) -> tuple[str, str]:
    """A word for how it has fared, and the state or proof whose colour that has."""
    if step.state == "passed" and is_command(step):
        if past.answer not in (None, "", "0"):  # it only tests, for a loop or a later stage
            return f"exit {past.answer}", "claimed"
        return step.outcome or (step.approval.state if step.approval else "exit 0"), "passed"
    return step.proof or step.state, step.proof or step.state


def facts(step: StepStatus) -> dict[str, str]:
    counts = zip(step.usage, ("in", "of those cached", "out", "reasoning"), strict=False)
    split = ", ".join(f"{count:,} {name}" for count, name in counts if count)
    usage = spend(step.usage) + (f" ({split})" if split else "")
    found = {
        "Proof": step.proof and not is_command(step) and f"{step.proof}: {PROOFS[step.proof]}",
        "Approval": step.approval and ": ".join(filter(None, (step.approval.state, step.approval.note))),
        "Agent": not is_command(step) and ", ".join(filter(None, (step.agent, step.model))),
        "Usage": usage or (step.attempts and not is_command(step) and "not reported"),
        "Commits": " ".join(commit[:10] for commit in step.commits),
        "Kept under": step.state != "passed" and step.ref,
    }
    return {label: fact for label, fact in found.items() if isinstance(fact, str) and fact}


def attempt(step: StepStatus, stint: Stint) -> list[str]:
    """Its kind, outcome, agents, lane, time and spend."""
    calls = [call for call in step.calls if call.attempt == stint.number]
    return [
        stint.kind,
        f"{stint.state}: {stint.failure}" if stint.failure not in (None, stint.state) else stint.state,
        ", ".join(models.credits(step._replace(calls=calls))),
        stint.place,
        length(stint.end - stint.start),
        spend(stint.usage),
    ]
