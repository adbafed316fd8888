"""Plans, as lines and as JSON."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from treadle.plan.model import Finding, Plan, Step
from treadle.views.text import counted, indented


def _step(step: Step) -> dict[str, Any]:
    return {
        "id": step.id,
        "title": step.title,
        "file": str(step.source),
        "skip": step.skip,
        "role": step.role,
        "phase": step.phase,
        "targets": step.repos,
        "cwd": step.cwd,
        "depends_on": step.needs,
        "agent": step.agent.name,
        "model": step.agent.model,
        "escalate": [spec.label for spec in step.escalate],
        "review": step.review and step.review.label,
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
            ("escalate", ", ".join(spec.label for spec in step.escalate)),
            ("review", step.review and step.review.label),
            ("role", step.role),
            (
                "works in",
                ", ".join([f"{step.repos[0]}/{step.cwd}".removesuffix("/."), *step.repos[1:]])
                * bool(plan.places),
            ),
            ("needs", ", ".join(step.needs or ())),
            *(("may change", ", ".join(patterns)) for patterns in step.scope.allowed),
            ("forbidden", ", ".join(step.scope.forbidden)),
            *(("check", str(check)) for check in step.checks or ["none, so it will be only claimed"]),
            ("also", ", ".join(key for key in ("must_fail_first", "approve") if getattr(step, key))),
            ("commit", step.commit or "left to the plan"),
        ]
        if step.is_command and step.wiring:
            facts = [("asks" if step.wiring.asks else "runs", step.wiring.child or step.body)]
        found.append(f"{number:>3}. {step.id}")
        found += [
            f"     {label:<11}" + "\n".join(indented(text, " " * 16)).lstrip()
            for label, text in facts
            if text
        ]
    return found


def finding_lines(findings: Sequence[Finding]) -> list[str]:
    """A kind that many steps share is told three times, and then counted."""
    lines, counts = [], Counter[str]()
    for finding in findings:
        counts[finding.kind] += 1
        lines += [str(finding)] if counts[finding.kind] <= 3 else []
    return lines + [f"… and {count - 3} more of [{kind}]" for kind, count in counts.items() if count > 3]


def explanation(plan: Plan) -> dict[str, Any]:
    """`document`, with every option as it was resolved."""
    found = document(plan) | {"repos": {name: str(path) for name, path in plan.folders().items()}}
    for shown, step in zip(found["steps"], plan.steps, strict=True):
        options = {
            "options": replace(step.agent, instance=None),
            "recovery": step.recovery,
            "agent_control": step.control,
        }
        shown |= to_builtins(options | {"timeout": step.timeout, "env": list(step.env)}, enc_hook=str)
    return found | {"phases": plan.phases, "view": plan.detail._asdict()}


def by_phase(plan: Plan, states: Mapping[str, str]) -> list[str]:
    marks, lines = {"passed": "x", "failed": "!", "blocked": "!"}, []
    for phase in sorted({step.phase for step in plan.steps}):
        lines.append(": ".join(filter(None, (f"Phase {phase}", plan.phases.get(str(phase))))))
        lines += [
            f"  [{marks.get(states[s.id], ' ')}] {s.id} {s.title}" for s in plan.steps if s.phase == phase
        ]
    return lines
