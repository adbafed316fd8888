"""Plans, as lines and as JSON."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from treadle import agents
from treadle.agents.fit import rights
from treadle.plan import flow
from treadle.plan.model import Finding, Plan, Step
from treadle.views.text import counted, indented, length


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
        "command": step.body if _kind(step) == "command" else None,
        "agent": step.agent.name,
        "model": step.agent.model,
        "escalate": [spec.label for spec in step.escalate],
        "review": step.review and step.review.label,
        "effort": step.agent.effort,
        "sandbox": None if step.is_command else step.agent.sandbox,
        "network": step.is_command or step.agent.network,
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
    numbered = {step.id: (number, step) for number, step in enumerate(plan.steps, 1)}

    def block(name: str, *notes: str) -> list[str]:
        number, step = numbered[name]
        if step.skip or (todo is not None and name not in todo):
            return [f"{number:>3}. {name}  ({f'skipped: {step.skip}' if step.skip else 'passed'})"]
        facts = [
            f"     {label:<11}" + "\n".join(indented(text, " " * 16)).lstrip()
            for label, text in _facts(step, plan)
            if text
        ]
        return [", ".join([f"{number:>3}. {name}", *notes]), *facts]

    def outline(group: flow.Sequence) -> Iterator[str]:
        for stage in group.body:
            if isinstance(stage, flow.Leaf):
                yield from block(stage.step, *manner(stage))
            elif isinstance(stage, flow.Sequence):
                yield ", ".join([f"  ┌  {stage.slot}", *manner(stage)])
                yield from (f"  │{line}" for line in outline(stage))
                yield "  └"

    found += outline(plan.flow.root) if plan.flow else (line for name in numbered for line in block(name))
    return found


def manner(stage: flow.Stage) -> list[str]:
    """How a pipeline's stage is run, where that is not just once and in its turn."""
    found = []
    if isinstance(stage, flow.Loop):
        times = counted(stage.passes, "time")
        if stage.tests_first:
            found.append(f"up to {times} while {stage.body[0].slot} finds work")
        else:
            found.append(f"up to {times} until {stage.until} is there" if stage.until else times)
    elif isinstance(stage, flow.Parallel):
        found += ["in parallel", *([f"{stage.jobs} at a time"] if stage.jobs < len(stage.body) else [])]
    found += [f"unless {stage.unless} is there"] if stage.unless else []
    return found + ([f"for at most {length(stage.timeout)}"] if stage.timeout else [])


def _kind(step: Step) -> str:
    if step.wiring and (step.wiring.asks or step.wiring.child):
        return "approval" if step.wiring.asks else "child"
    return "command" if step.is_command else "agent"


def _facts(step: Step, plan: Plan) -> list[tuple[str, str | None]]:
    if step.is_command:
        child = step.wiring.child if step.wiring else None
        does = {"command": step.body, "approval": step.body or "of the work so far", "child": child}
        return [(_kind(step), does[_kind(step)])]
    folders = [f"{step.repos[0]}/{step.cwd}".removesuffix("/."), *step.repos[1:]]
    return [
        ("agent", f"{step.agent}, {rights(step.agent, agents.agent(step.agent).TRAITS)}"),
        ("escalate", ", ".join(spec.label for spec in step.escalate)),
        ("review", step.review.label if step.review else None),
        ("role", step.role),
        ("works in", ", ".join(folders) * bool(plan.places)),
        ("needs", ", ".join(step.needs or ())),
        *(("may change", ", ".join(patterns)) for patterns in step.scope.allowed),
        ("forbidden", ", ".join(step.scope.forbidden)),
        *(("check", str(check)) for check in step.checks or ["none, so it will be only claimed"]),
        ("also", ", ".join(key for key in ("must_fail_first", "approve") if getattr(step, key))),
        ("commit", step.commit or "left to the plan"),
    ]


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
