"""All that a run does before it starts an agent."""

from pathlib import Path
from typing import NamedTuple, Unpack

from treadle.api import StrPath
from treadle.api.find import repository
from treadle.api.options import Options, PlanSource, as_paths
from treadle.api.plans import load
from treadle.api.starts import prepare, recall
from treadle.api.waiting import wait_for
from treadle.engine.start.session import rehearse
from treadle.engine.step.prompt import first_prompt
from treadle.formats.lint import lint
from treadle.formats.scopes import scope_findings
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.model import Finding, Plan, find_step
from treadle.plan.naming import is_packet


class Validation(NamedTuple):
    plan: Plan
    #: The ids of the steps that `run` would now run.
    todo: list[str]
    warnings: list[Problem]

    @property
    def findings(self) -> list[Finding]:
        """What is legal, but weak."""
        return lint(self.plan, ()) + scope_findings(self.plan)

    def prompt(self, step: str) -> str:
        """What the agent is sent for a step's first attempt."""
        return first_prompt(find_step(self.plan.steps, step))


def validate(
    plan: PlanSource | Plan | None = None,
    *,
    run: StrPath | None = None,
    checks: bool = True,
    **options: Unpack[Options],
) -> Validation:
    """The whole preflight of `run`, or with no plan that of `resume`. Raises `Refused` with every problem.

    Without `checks`, the project's own checks are not run.
    """
    if plan is not None and not isinstance(plan, Plan) and _outside_git(as_paths(plan), options):
        loaded = load(plan, **options)
        outside = Problem("this is not a git repository, so only the plan's files were checked")
        return Validation(
            loaded, [step.id for step in loaded.steps if not step.skip], [*loaded.warnings, outside]
        )
    loader, start = prepare(*recall(run, options)) if plan is None else prepare(plan, options)
    try:
        session = wait_for(rehearse(loader, start, checks))
    except Trouble as trouble:
        raise Refused(Problem(str(trouble))) from trouble
    return Validation(
        session.plan, [step.id for step in session.past.todo], list(dict.fromkeys(session.warnings))
    )


def _outside_git(paths: list[Path], options: Options) -> bool:
    return not any(map(is_packet, paths)) and repository(options.get("repo"), paths) is None
