"""`plan`, and `list` of a plan."""

from argparse import Namespace
from contextlib import suppress

from treadle.api.look import status
from treadle.api.plans import load
from treadle.cli import output
from treadle.cli.flags import add_plan, add_run_flags, named_plan, run_options
from treadle.cli.parser import Parser
from treadle.cli.workspace_words import in_workspace
from treadle.plan.errors import Refused
from treadle.plan.model import Plan
from treadle.views import graph, plans


def plan_command(parser: Parser, argv: list[str]) -> int:
    """Load a plan and show its steps. Neither git nor an agent is asked anything.

    example: treadle plan tasks/slug --json
    """
    add_plan(parser)
    parser.switch("--graph", "print the steps' dependencies, in Mermaid")
    add_run_flags(parser)
    args = parser.read(argv)
    plan = load(named_plan(args), **run_options(args))
    output.warn(plan.warnings)
    states = _states(plan) if args.remaining else {}
    todo = [step.id for step in plan.steps if not step.skip and states.get(step.id) != "passed"]
    chart = {"graph": graph.of_plan(plan)} if args.graph else {}
    if args.json:
        output.document({**plans.document(plan), "todo": todo, **chart})
    else:
        output.lines(chart.values() or plans.lines(plan, set(todo)))
    return 0


def _states(plan: Plan) -> dict[str, str]:
    states = {step.id: "passed" if step.id in plan.completed else "pending" for step in plan.steps}
    with suppress(Refused):  # it has no run yet
        states |= {step.id: step.state for step in status(plan.address, repo=plan.root).steps}
    return states


def list_steps(args: Namespace) -> int:
    (path,) = in_workspace([args.steps_of] if args.steps_of else [], args)
    plan = load(path, workspace=args.workspace) if "workspace" in args else load(path)
    states = _states(plan)
    listed = [{"id": s.id, "title": s.title, "phase": s.phase, "state": states[s.id]} for s in plan.steps]
    return output.show(args, listed, plans.by_phase(plan, states))
