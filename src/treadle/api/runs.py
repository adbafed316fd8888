"""Running plans."""

import asyncio
import json
import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack, cast

from treadle.api.find import find_run, repository, run_paths, run_root
from treadle.api.look import status
from treadle.api.options import Options, PlanPaths, StrPath, as_paths, plan_options
from treadle.api.plans import load
from treadle.engine.continuation import Start
from treadle.engine.prompt import first_prompt
from treadle.engine.runner import execute
from treadle.engine.session import Loader, rehearse
from treadle.engine.verify import Verified, verify_steps
from treadle.formats.load import load_plan
from treadle.journal import queries
from treadle.journal.database import connect
from treadle.journal.recorder import Listener
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.model import Plan, find_step
from treadle.process.secrets import Secrets


class Validation(NamedTuple):
    plan: Plan
    #: The ids of the steps that `run` would now run.
    todo: list[str]
    warnings: list[Problem]

    def prompt(self, step: str) -> str:
        """What the agent is sent for a step's first attempt."""
        return first_prompt(find_step(self.plan.steps, step))


class Verification(NamedTuple):
    passed: bool
    steps: list[Verified]
    warnings: list[str]


def run(plan: PlanPaths, *, on_event: Listener | None = None, **options: Unpack[Options]) -> RunStatus:
    """Run a plan to its end. A failed run is a result; `Refused` means that nothing was started."""
    return asyncio.run(arun(plan, on_event=on_event, **options))


def resume(
    run: StrPath | None = None, *, on_event: Listener | None = None, **options: Unpack[Options]
) -> RunStatus:
    """Go on with a run. Options that are left out are as they last were."""
    return asyncio.run(aresume(run, on_event=on_event, **options))


async def arun(plan: PlanPaths, *, on_event: Listener | None = None, **options: Unpack[Options]) -> RunStatus:
    """`run`, in the caller's event loop. Cancelling it stops the run."""
    return await _execute(*_prepare(as_paths(plan), options), on_event)


async def aresume(
    run: StrPath | None = None, *, on_event: Listener | None = None, **options: Unpack[Options]
) -> RunStatus:
    return await _execute(*_prepare(*_recall(run, options)), on_event)


def validate(
    plan: PlanPaths | None = None,
    *,
    run: StrPath | None = None,
    checks: bool = True,
    **options: Unpack[Options],
) -> Validation:
    """The whole preflight of `run`, or with no plan that of `resume`. Raises `Refused` with every problem.

    Without `checks`, the project's own checks are not run.
    """
    if plan is not None and repository(options.get("repo"), as_paths(plan)) is None:
        loaded = load(plan, **options)
        outside = Problem("this is not a git repository, so only the plan's files were checked")
        return Validation(
            loaded, [step.id for step in loaded.steps if not step.skip], [*loaded.warnings, outside]
        )
    loader, start = _prepare(*_recall(run, options)) if plan is None else _prepare(as_paths(plan), options)
    try:
        session = asyncio.run(rehearse(loader, start, checks))
    except Trouble as trouble:
        raise Refused(Problem(str(trouble))) from trouble
    return Validation(
        session.plan, [step.id for step in session.past.todo], list(dict.fromkeys(session.warnings))
    )


def verify(
    target: StrPath | None = None, steps: Sequence[str] = (), **options: Unpack[Options]
) -> Verification:
    """Run the checks of a plan, or of a run's plan, on the working tree as it is. No run is changed."""
    is_plan = target is not None and os.path.exists(target)
    paths, options, _ = (as_paths(target or ""), options, None) if is_plan else _recall(target, options)
    _root(paths, options)
    plan, warnings = load(paths, **options), list[str]()
    chosen = [find_step(plan.steps, word) for word in steps] or [step for step in plan.steps if not step.skip]
    results = asyncio.run(verify_steps(plan, chosen, warnings))
    return Verification(all(step.passed for step in results), results, warnings)


async def _execute(loader: Loader, start: Start, listener: Listener | None) -> RunStatus:
    try:
        return status(await execute(loader, start, listener))
    except Trouble as trouble:  # once the run has started, the engine records trouble as its failure
        raise Refused(Problem(str(trouble))) from trouble


def _root(paths: list[Path], options: Options) -> Path:
    if not shutil.which("git"):
        raise Refused(Problem("git was not found", "install it"))
    if root := repository(options.get("repo"), paths):
        return root
    where = os.path.abspath(options.get("repo", "."))
    raise Refused(
        Problem(f"{where} is not in a git repository", "go to one, name one with --repo, or: git init")
    )


def _prepare(paths: list[Path], options: Options, run: str | None = None) -> tuple[Loader, Start]:
    start = Start(
        resume=run,
        must_continue=options.get("must_continue", False),
        fresh=options.get("fresh", False),
        redo=tuple(options.get("redo", ())),
        keep=tuple(options.get("keep", ())),
        remembered=plan_options(options),
    )
    return partial(load_plan, paths, _root(paths, options), plan_options(options)), start


def _recall(word: StrPath | None, options: Options) -> tuple[list[Path], Options, str]:
    """A run's plan, its last options under the given ones, and its id."""
    with connect() as db:
        run = find_run(db, word, options.get("repo"))
        root = run_root(db, run, options.get("repo"))
        unmask = Secrets(os.environ).unmask
        last = json.loads(queries.run_row(db, run)["options"])
        for key, value in last.items():
            last[key] = (
                unmask(value)
                if isinstance(value, str)
                else list(map(unmask, value))
                if isinstance(value, list)
                else value
            )
        if "agent" in options:
            last.pop("model", None)
        return run_paths(db, run, root), cast(Options, {**last, **options, "repo": root}), run
