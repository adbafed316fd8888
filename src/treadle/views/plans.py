"""Plans, as lines and as JSON."""

from collections.abc import Collection
from typing import Any

from treadle.plan.model import Plan, Step
from treadle.views.text import counted, indented


def _step(step: Step) -> dict[str, Any]:
    return {
        "id": step.id,
        "title": step.title,
        "file": str(step.source),
        "skip": step.skip,
        "role": step.role,
        "depends_on": step.needs,
        "agent": step.agent.name,
        "model": step.agent.model,
        "effort": step.agent.effort,
        "sandbox": step.agent.sandbox,
        "network": step.agent.network,
        "conversation": "shared" if step.shared else "fresh",
        "allowed_paths": step.scope.allowed,
        "forbidden_paths": step.scope.forbidden,
        "checks": [str(check) for check in step.checks],
        "commit": step.commit,
    }


def document(plan: Plan) -> dict[str, Any]:
    steps = [_step(step) for step in plan.steps]
    return {
        "plan": " ".join(plan.paths),
        "repo": str(plan.root),
        "steps": steps,
        "warnings": list(map(str, plan.warnings)),
    }


def lines(plan: Plan, todo: Collection[str] | None = None) -> list[str]:
    """With `todo`, a step that is not in it has passed already."""
    found = [f"{' '.join(plan.paths)}: {counted(len(plan.steps), 'step')}, in {plan.root}"]
    for number, step in enumerate(plan.steps, 1):
        if step.skip or (todo is not None and step.id not in todo):
            found.append(f"{number:>3}. {step.id}  ({f'skipped: {step.skip}' if step.skip else 'passed'})")
            continue
        facts = [
            (
                "agent",
                f"{step.agent}, sandbox {step.agent.sandbox}{', with network' if step.agent.network else ''}",
            ),
            ("role", step.role),
            ("needs", ", ".join(step.needs or ())),
            *(("may change", ", ".join(patterns)) for patterns in step.scope.allowed),
            ("forbidden", ", ".join(step.scope.forbidden)),
            *(("check", str(check)) for check in step.checks or ["none, so it will be only claimed"]),
            ("also", ", ".join(key for key in ("must_fail_first", "approve") if getattr(step, key))),
            ("commit", step.commit or "left to the plan"),
        ]
        found.append(f"{number:>3}. {step.id}")
        found += [
            f"     {label:<11}" + "\n".join(indented(text, " " * 16)).lstrip()
            for label, text in facts
            if text
        ]
    return found
