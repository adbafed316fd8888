"""`validate`, `plan` and `verify`."""

import sys
from argparse import Namespace
from contextlib import suppress

from treadle.api.look import status
from treadle.api.plans import Review, load
from treadle.cli import output
from treadle.cli.flags import add_plan, add_run_flags, named_plan, run_options
from treadle.cli.parser import Parser
from treadle.cli.workspace_words import in_workspace
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan
from treadle.views import documents, graph, plans
from treadle.views.text import MARKS, counted, indented


def validate_command(argv: list[str]) -> int:
    """Do all that `run` does before it starts an agent, and report every problem.

    example: treadle validate tasks/slug --agent claude
    """
    parser = Parser("validate", validate_command.__doc__)
    add_plan(parser)
    parser.switch("--strict", "lint's warnings are errors")
    parser.switch("--render", "print the prompts")
    add_run_flags(parser)
    args = parser.read(argv)
    if args.render and args.json:
        raise Refused(Problem("--render does not go with --json"))
    return show_validation(named_plan(args), args, in_full=False)


def show_validation(plan: list[str] | None, args: Namespace, in_full: bool) -> int:
    from treadle.api.checking import validate

    try:
        found = validate(
            plan,
            run=getattr(args, "run", None),
            checks=not (args.dry_run or getattr(args, "render", False)),
            **run_options(args),
        )
        findings = [] if in_full else Review(found.plan, found.findings).lint(args.strict)
        if errors := [finding for finding in findings if finding.severity == "error"]:
            raise Refused(*(Problem(f"{e.message} [{e.kind}]", file=e.file, kind=e.kind) for e in errors))
    except Refused as refused:
        if not args.json:
            raise
        failure = documents.error("refused", str(refused), refused.problems)
        output.document({"valid": False, "errors": list(map(str, refused.problems)), **failure})
        return 2
    output.lines((f"warning: {warning}" for warning in found.warnings), sys.stderr)
    if not args.json and not getattr(args, "render", False):
        output.lines(plans.finding_lines(findings), sys.stderr)
    if args.json:
        warnings = list(map(str, found.warnings))
        output.document(
            {
                "valid": True,
                "errors": [],
                **plans.document(found.plan),
                "todo": found.todo,
                "findings": documents.plain(findings),
                "warnings": warnings,
            }
        )
    elif getattr(args, "render", False):
        steps = [step.id for step in found.plan.steps if not step.skip]
        output.write("\n".join(f"##### {step}\n" * (len(steps) > 1) + found.prompt(step) for step in steps))
    else:
        output.lines(
            plans.lines(found.plan, set(found.todo)) if in_full or len(found.plan.steps) == 1 else []
        )
        output.lines([f"{' '.join(found.plan.paths)} is valid: {counted(len(found.todo), 'step')} to run"])
    return 0


def plan_command(argv: list[str]) -> int:
    """Load a plan and show its steps. Neither git nor an agent is asked anything.

    example: treadle plan tasks/slug --json
    """
    parser = Parser("plan", plan_command.__doc__)
    add_plan(parser)
    parser.switch("--graph", "print the steps' dependencies, in Mermaid")
    add_run_flags(parser)
    args = parser.read(argv)
    plan = load(named_plan(args), **run_options(args))
    output.lines((f"warning: {warning}" for warning in plan.warnings), sys.stderr)
    states = _states(plan) if args.remaining else {}
    todo = [step.id for step in plan.steps if not step.skip and states.get(step.id) != "passed"]
    chart = {"graph": graph.of_plan(plan)} if args.graph else {}
    if args.json:
        output.document({**plans.document(plan), "todo": todo, **chart})
    else:
        output.lines(chart.values() or plans.lines(plan, set(todo)))
    return 0


def verify_command(argv: list[str]) -> int:
    """Run a plan's checks on the working tree as it is. No agent is called, and no run is changed.

    example: treadle verify tasks/slug slugify
    """
    from treadle.api.checking import verify

    parser = Parser("verify", verify_command.__doc__)
    parser.add_argument(
        "target", nargs="?", metavar="PLAN|RUN", help="(default: the latest run in this repository)"
    )
    parser.add_argument("steps", nargs="*", default=[], metavar="STEP", help="only these steps")
    parser.add_argument("--packet", metavar="DIR", help="for a workspace: the packet to check in it")
    add_run_flags(parser)
    args = parser.read(argv)
    named = [args.target, *args.steps] if args.target else []
    target, *steps = in_workspace(named, args) if named or args.packet else [None]
    found = verify(target, list(filter(None, steps)), **run_options(args))
    output.lines((f"warning: {warning}" for warning in found.warnings), sys.stderr)
    if args.json:
        output.document(documents.plain(found))
        return 0 if found.passed else 1
    for step in found.steps:
        output.lines(
            [f"{step.id}: {'no checks' if not step.checks else 'passed' if step.passed else 'failed'}"]
        )
        for check in step.checks:
            mark = MARKS["passed" if check.passed else "failed"]
            output.lines(
                [
                    f"  {mark} {check.check}{' (a fault: it could not run)' * check.fault}",
                    *indented(check.output, " " * 6),
                ]
            )
    return 0 if found.passed else 1


def _states(plan: Plan) -> dict[str, str]:
    states = {step.id: "passed" if step.id in plan.completed else "pending" for step in plan.steps}
    with suppress(Refused):  # it has no run yet
        states |= {step.id: step.state for step in status(plan.address, repo=plan.root).steps}
    return states


def list_steps(path: str, args: Namespace) -> int:
    plan = load(path)
    states = _states(plan)
    if args.json:
        output.document(
            [{"id": s.id, "title": s.title, "phase": s.phase, "state": states[s.id]} for s in plan.steps]
        )
    else:
        output.lines(plans.by_phase(plan, states))
    return 0
