"""The options of a run. Each is the flag of the same name."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

StrPath = str | os.PathLike[str]
#: A folder of steps, or one or more work orders.
PlanPaths = StrPath | Sequence[StrPath]


class Options(TypedDict, total=False):
    repo: StrPath
    agent: str
    model: str
    effort: str
    sandbox: str
    network: bool
    verify: str | Sequence[str]
    no_commit: bool
    run_validation: bool
    recovery_attempts: int
    include_specification: bool
    require_clean_git: bool
    rollback_on_failure: bool
    shared_context: bool
    from_step: str
    through: str
    keep_going: bool
    allow_red: bool
    jobs: int
    worktree: bool
    parallel_worktrees: bool
    max_tokens: int
    max_cost: float
    #: A duration, like "8h".
    max_time: str
    fresh: bool
    redo: Sequence[str]
    keep: Sequence[str]
    must_continue: bool


#: These are about one start. The rest shape the Plan, and `resume` remembers them.
ONE_START = ("repo", "fresh", "redo", "keep", "must_continue")


def as_paths(plan: PlanPaths) -> list[Path]:
    return [Path(plan)] if isinstance(plan, str | os.PathLike) else [Path(path) for path in plan]


def plan_options(options: Options) -> dict[str, object]:
    return {key: value for key, value in options.items() if key not in ONE_START}
