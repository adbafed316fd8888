"""The options of a run. Each is the flag of the same name."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, TypeVar

from treadle.api import StrPath
from treadle.plan.errors import Problem, Refused
from treadle.plan.naming import is_pipeline
from treadle.plan.task import Task

if TYPE_CHECKING:
    from treadle.agents.base import Agent

T = TypeVar("T")
#: A folder of steps, a packet, one or more work orders, or steps that are written in code.
PlanSource = StrPath | Sequence[StrPath] | Task | Sequence[Task]


class Options(TypedDict, total=False):
    repo: StrPath
    #: A name, as for `--agent`, or an agent of your own.
    agent: "str | Agent"
    model: str
    effort: str
    sandbox: str
    network: bool
    cli_confirmation: str
    verify: str | Sequence[str]
    verify_first: bool
    no_commit: bool
    run_validation: bool
    recovery_attempts: int
    include_specification: bool
    require_clean_git: bool
    rollback_on_failure: bool
    shared_context: bool
    #: "list" or "work-order", for one Markdown file.
    read_as: str
    keep_going: bool
    allow_red: bool
    jobs: int
    worktree: bool
    parallel_worktrees: bool
    cluster: str
    remote: str
    max_tokens: int
    max_cost: float
    #: A duration, like "8h".
    max_time: str

    #: For a pipeline: its inputs by name, and gremlins' other flags.
    inputs: Mapping[str, str]
    client: str
    bypass: bool
    permissions_file: str
    base_ref: str
    graft: str
    trust_env: bool
    #: The new run's id, what it is for, and its boss.
    id: str
    description: str
    parent: str

    #: Steps that are named run in that order, even if they have passed.
    only: Sequence[str]
    phase: int
    remaining: bool
    #: The root of the workspace in whose clones a packet runs.
    workspace: str
    from_step: str
    through: str
    log_mode: str
    tool_output: str
    thinking: str
    diff: str
    log_meta: str
    events_mode: str

    #: Keep the journal in memory and, unless `no_commit` is false, commit nothing.
    embedded: bool
    fresh: bool
    new_run: bool
    all: bool
    repair: bool
    redo: Sequence[str]
    keep: Sequence[str]
    must_continue: bool


#: These are about one start, and do not shape the Plan.
_ONE_START = (
    *("repo", "embedded", "trust_env", "id", "description", "parent"),
    *("fresh", "new_run", "all", "redo", "keep", "must_continue"),
)


def as_source(plan: PlanSource) -> list[Path] | list[Task]:
    return [item for item in _listed(plan) if isinstance(item, Task)] or as_paths(plan)


def as_paths(plan: PlanSource) -> list[Path]:
    return [Path(os.path.expanduser(item)) for item in _listed(plan) if not isinstance(item, Task)]


def _listed(plan: PlanSource) -> Sequence[StrPath | Task]:
    return [plan] if isinstance(plan, str | os.PathLike | Task) else plan


def repo_option(paths: Sequence[Path], options: Options) -> StrPath | None:
    moved = os.environ.get("GREMLINS_PROJECT_ROOT") if any(map(is_pipeline, paths)) else None
    return options.get("repo") or moved or None


def as_words(words: Sequence[str]) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)


def parsed(flag: str, parse: Callable[[str], T], text: str) -> T:
    """With one of the loaders' readers of a value, whose `ValueError` has a cause and a hint."""
    try:
        return parse(text)
    except ValueError as error:
        raise Refused(Problem(*error.args)._replace(file=flag)) from None


def plan_options(options: Options) -> dict[str, object]:
    return {key: value for key, value in options.items() if key not in _ONE_START}


def remembered(options: Options) -> dict[str, object]:
    """What `resume` uses again."""
    found = plan_options(options)
    return {
        key: value
        for key, value in found.items()
        if key not in ("repair", "inputs", "graft", "base_ref") and (key != "agent" or isinstance(value, str))
    }
