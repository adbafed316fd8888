"""Checking a plan, or its work, with no agent and no run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Unpack

from msgspec.structs import replace

from treadle.api.find import repository
from treadle.api.options import Options, PlanSource, StrPath, as_paths, as_words
from treadle.api.plans import load
from treadle.api.starts import prepare, recall
from treadle.api.waiting import wait_for
from treadle.engine import outset
from treadle.engine.prompt import first_prompt
from treadle.engine.session import rehearse
from treadle.engine.verify import Verified, verify_steps
from treadle.formats.lint import lint
from treadle.formats.scopes import scope_findings
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.plan.contract import amended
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


class Verification(NamedTuple):
    passed: bool
    steps: list[Verified]
    warnings: list[str]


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


def verify(
    target: PlanSource | Plan | None = None, steps: Sequence[str] = (), **options: Unpack[Options]
) -> Verification:
    """Run the checks of a plan, or of a run's plan, on the working tree as it is. No run is changed."""
    if target is None and is_packet(Path()):
        target = "."
    elif isinstance(target, str) and target.isdigit() and not os.path.exists(target) and is_packet(Path()):
        target, steps = ".", [target, *as_words(steps)]
    named, env = None, {}
    if target is None or (isinstance(target, str) and not os.path.exists(target)):
        target, options, named = recall(target, options)
    plan, problems = prepare(target, options, named)[0]()
    if named and plan.flow:  # its work is in its worktree
        tree = home.worktrees(named) / "tree"
        env = outset.variables(plan.flow, named, plan.root, tree, home.artifacts(named, ""))
        plan = replace(plan, repos=dict.fromkeys(plan.repos, tree))
    warnings = list[str]()
    if problems or plan.unready:
        raise Refused(*problems, *plan.unready)
    chosen = [find_step(plan.steps, word) for word in as_words(steps)] or [
        step for step in plan.steps if not step.skip
    ]
    with connect() as db:
        run = named or queries.latest_at(db, plan.address) or plan.address
        chosen = [amended(step, queries.contract_edits(db, run, step.id)) for step in chosen]
    results = wait_for(verify_steps(plan, chosen, warnings, env))
    return Verification(all(step.passed for step in results), results, warnings)


def _outside_git(paths: list[Path], options: Options) -> bool:
    return not any(map(is_packet, paths)) and repository(options.get("repo"), paths) is None
