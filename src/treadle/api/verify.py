"""Running a plan's checks, with no agent and no run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Unpack

from msgspec.structs import replace

from treadle.api.options import Options, PlanSource, as_words
from treadle.api.starts import prepare, recall
from treadle.api.waiting import wait_for
from treadle.engine.after.verify import Verified, verify_steps
from treadle.engine.flow import outset
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.plan.contract import amended
from treadle.plan.errors import Refused
from treadle.plan.model import TICKED, Plan, find_step
from treadle.plan.naming import is_packet


class Verification(NamedTuple):
    passed: bool
    steps: list[Verified]
    warnings: list[str]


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
        step for step in plan.steps if not step.skip or step.skip == TICKED
    ]
    with connect() as db:
        run = named or queries.latest_at(db, plan.address) or plan.address
        chosen = [amended(step, queries.contract_edits(db, run, step.id)) for step in chosen]
    results = wait_for(verify_steps(plan, chosen, warnings, env))
    return Verification(all(step.passed for step in results), results, warnings)
