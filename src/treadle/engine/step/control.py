"""Agent control: after work has passed, the agent's directive says what comes next."""

import os
import shlex
import sys
from pathlib import Path

from treadle.checks.site import Result
from treadle.engine.step import trial
from treadle.engine.step.decide import Failure
from treadle.engine.step.progress import Sequel
from treadle.engine.step.prompt import finish_advice
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.journal import home
from treadle.journal.directives import Grant
from treadle.plan.check import Check


def grant(work: Work) -> Grant | None:
    if not work.step.control:
        return None
    return Grant(
        home.control_folder(work.run.id, work.step.id), work.run.id, work.step.id, work.progress.iteration
    )


def path_with_commands(work: Work) -> str:
    """The agent's PATH, on which this very treadle is found under both of its names."""
    folder = home.run_folder(work.run.id) / "bin"
    folder.mkdir(exist_ok=True)
    for name in ("treadle", "prompt_runner"):
        Path(folder, name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m treadle "$@"\n')
        Path(folder, name).chmod(0o755)
    return os.pathsep.join(
        [str(folder), work.step.env.get("PATH") or work.run.pool.env.get("PATH", os.defpath)]
    )


def completion_checks(work: Work) -> list[Check]:
    return work.step.placed(work.step.control.completion) if work.step.control else []


async def unmet_completion(work: Work) -> list[Result]:
    trees = work.trees
    await trial.begin(work)
    results = await trial.check(work, completion_checks(work))
    await put_back(work, trees)
    return [result for result in results if not result.passed]


async def sequel(work: Work) -> Sequel:
    """It is settled before the work lands, so that a kill just after cannot lose it."""
    control, progress = work.step.control, work.progress
    if control is None or progress.unaided:
        return Sequel()
    assert progress.answer
    action, reason = progress.answer.directive or (control.default_action, "")
    if action == "continue":
        return Sequel()
    if action == "blocked":
        return Sequel("block", Failure("agent_control_blocked", f"agent_control_blocked: {reason}"))
    unmet = await unmet_completion(work) if action == "finish" else []
    if action == "finish" and not unmet:
        return Sequel("finish", Failure("finished", reason))
    if fault := next((result for result in unmet if result.fault), None):
        return Sequel(
            "fail", Failure("fault", f"a completion check could not run: {fault.check}", halts=True), unmet
        )
    if progress.iteration < control.max_iterations:
        return Sequel("repeat", failed=unmet, advice=finish_advice(unmet) if unmet else "")
    code = "finish_rejected" if unmet else "iteration_limit"
    return Sequel(
        "fail", Failure(code, f"{code}: it is not done after {progress.iteration} iterations"), unmet
    )
