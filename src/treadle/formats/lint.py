"""What is legal in a plan, but weak."""

import re
from collections.abc import Iterable, Iterator

from treadle.plan.clauses import ChangedPathsOnly, Clause, Command, Contains, Doc, Matches
from treadle.plan.errors import Problem
from treadle.plan.model import Finding, Plan, Step

PLACEHOLDER = "prompt_runner:placeholder"


def lint(plan: Plan, problems: Iterable[Problem]) -> list[Finding]:
    """The loader's problems and findings, and those about each contract. Notes are for `doctor`."""
    ids = {step.source.name: step.id for step in plan.steps}
    found = []
    for p in dict.fromkeys(problems):
        id = ids.get((p.file or "").rpartition("/")[2])
        found.append(Finding(p.kind or "invalid", "error", id, p.file, str(p._replace(file=None))))
    found += plan.findings
    controls: set[str] = set()
    for step in (step for step in plan.steps if step.skip != "a specification"):
        flaws = list(_step_flaws(step))
        if step.control and repr(step.control) not in controls:
            controls.add(repr(step.control))
            its = _contract_flaws(step.control.completion, step)
            flaws += [(kind, severity, f"completion_verify: {text}") for kind, severity, text in its]
        found += (Finding(kind, severity, step.id, str(step.source), text) for kind, severity, text in flaws)
    return found


def _step_flaws(step: Step) -> Iterator[tuple[str, str, str]]:
    if PLACEHOLDER in step.body:
        yield "prompt_placeholder_body", "note", "its body still has a placeholder from its template"
    if not step.checks and not step.is_command:
        yield "prompt_without_verify", "warning", "it has no checks, so it will be only claimed"
        yield "prompt_empty_verify", "note", "its contract is empty"
    yield from _contract_flaws(step.checks, step)


def _contract_flaws(checks: tuple[Clause, ...], step: Step) -> Iterator[tuple[str, str, str]]:
    kinds = set(map(type, checks))
    if checks and kinds.isdisjoint((Command, Contains, Matches, Doc)):
        text = "no check runs anything or reads any text, so little is proved"
        yield "contract_without_commands", "warning", text
    if step.report != "none" or step.wiring:
        return  # the rest is about Prompt Runner's own idioms: elsewhere, a shell line is the usual check
    for check in checks:
        if isinstance(check, Command) and check not in step.project_checks:
            if check.run:
                text = f"{str(check)!r} is a shell line; 'exec' and 'args' need no shell"
                yield "legacy_shell_command", "warning", text
            if not check.timeout_ms and not (check.run and re.search(r"(^|[;&|(\n])\s*timeout\s", check.run)):
                text = f"{str(check)!r} has no 'timeout_ms' of its own"
                yield "verify_command_without_timeout", "warning", text
    if ChangedPathsOnly in kinds:
        yield "changed_paths_only_vacuous", "warning", "'changed_paths_only' passes when nothing has changed"
