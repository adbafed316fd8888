"""`validate` and `verify`."""

import sys
from argparse import Namespace

import treadle
from treadle.api.lint import Review
from treadle.cli import output
from treadle.cli.flags import add_plan, add_run_flags, named_plan, run_options
from treadle.cli.parser import Parser
from treadle.cli.workspace_words import in_workspace
from treadle.journal.records import plain
from treadle.plan.errors import Problem, Refused
from treadle.views import documents, plans
from treadle.views.text import MARKS, counted, indented


def validate_command(parser: Parser, argv: list[str]) -> int:
    """Do all that `run` does before it starts an agent, and report every problem.

    example: treadle validate tasks/slug --agent claude
    """
    add_plan(parser)
    parser.switch("--strict", "lint's warnings are errors")
    parser.switch("--render", "print the prompts")
    add_run_flags(parser)
    args = parser.read(argv)
    if args.render and args.json:
        raise Refused(Problem("--render does not go with --json"))
    args.run = None
    return show_validation(named_plan(args), args, in_full=False)


def show_validation(plan: list[str] | None, args: Namespace, in_full: bool) -> int:
    """`in_full` is `run --dry-run`, which shows each step and does not lint."""
    renders = not in_full and args.render
    try:
        found = treadle.validate(
            plan, run=args.run, checks=not (args.dry_run or renders), **run_options(args)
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
    output.warn(found.warnings)
    if args.json:
        more = {"todo": found.todo, "findings": plain(findings), "warnings": list(map(str, found.warnings))}
        output.document({"valid": True, "errors": [], **plans.document(found.plan), **more})
    elif renders:
        steps = [step.id for step in found.plan.steps if not step.skip]
        output.write("\n".join(f"##### {step}\n" * (len(steps) > 1) + found.prompt(step) for step in steps))
    else:
        output.lines(plans.finding_lines(findings), sys.stderr)
        if in_full or len(found.plan.steps) == 1:
            output.lines(plans.lines(found.plan, set(found.todo)))
        output.lines([f"{' '.join(found.plan.paths)} is valid: {counted(len(found.todo), 'step')} to run"])
    return 0


def verify_command(parser: Parser, argv: list[str]) -> int:
    """Run a plan's checks on the working tree as it is. No agent is called, and no run is changed.

    example: treadle verify tasks/slug slugify
    """
    parser.add_argument(
        "target", nargs="?", metavar="PLAN|RUN", help="(default: the latest run in this repository)"
    )
    parser.add_argument("steps", nargs="*", default=[], metavar="STEP", help="only these steps")
    parser.option("--packet DIR", "for a workspace: the packet to check in it")
    parser.repo()
    add_run_flags(parser)
    args = parser.read(argv)
    named = [args.target, *args.steps] if args.target else []
    target, *steps = in_workspace(named, args) if named or args.packet else [None]
    found = treadle.verify(target, list(filter(None, steps)), **run_options(args))
    output.warn(found.warnings)
    lines = []
    for step in found.steps:
        lines.append(
            f"{step.id}: {'no checks' if not step.checks else 'passed' if step.passed else 'failed'}"
        )
        for check in step.checks:
            mark, fault = MARKS["passed" if check.passed else "failed"], " (a fault: it could not run)"
            lines += [f"  {mark} {check.check}{fault * check.fault}", *indented(check.output, " " * 6)]
    return output.show(args, found, lines, 0 if found.passed else 1)
