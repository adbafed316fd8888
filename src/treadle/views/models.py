"""Which agents and models a run used."""

from treadle.journal.records import AgentCall, ModelUsage, RunStatus, StepStatus, by_model
from treadle.views.text import brief, spend, table


def _name(one: AgentCall | ModelUsage) -> str:
    return brief(f"{one.agent}:{one.model}" if one.model else one.agent, 40)


def credits(step: StepStatus) -> list[str]:
    """Who did the work and who was asked to review it, where the step has had several agents, and where."""
    last = {call.purpose: _name(call) for call in step.calls}
    words = {"work": "by", "review": "review by"}
    several = len(step.usage_by_model) > 1 or "review" in last
    workers = " and ".join(dict.fromkeys(call.worker for call in step.calls if call.worker))
    by = [f"{words[purpose]} {name}" for purpose, name in last.items() if several]
    return [*by, f"on {workers}"] if workers else by


def usage_lines(run: RunStatus) -> list[str]:
    used = by_model(call for step in run.steps for call in step.calls if call.agent != "shell")
    rows = [[_name(one), spend(one.usage) or "usage unavailable"] for one in used]
    return table(rows, "  ") if len(rows) > 1 else []
