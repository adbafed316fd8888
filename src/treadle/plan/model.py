"""The Plan: what every format loads into. A format's habits are fields here."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from treadle.plan.agent import AgentSpec, ModelNeeds
from treadle.plan.check import Check
from treadle.plan.clauses import Clause
from treadle.plan.detail import Detail
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.flow import COMMAND, Flow, Wiring
from treadle.plan.recovery import Recovery
from treadle.plan.script import Script

AFTER_THROUGH = "after --through"
TICKED = "done in its list"


class Scope(Struct, frozen=True):
    #: A changed path must match each of these lists: the step's, and its role's.
    allowed: tuple[tuple[str, ...], ...] = ()
    forbidden: tuple[str, ...] = ()
    #: The step's own list. Check inputs that it names may be edited without approval.
    own: tuple[str, ...] = ()


class Control(Struct, frozen=True):
    """The agent says after each turn whether the step is done, goes round again, or ends the run."""

    default_action: Literal["continue", "repeat"]
    max_iterations: int
    #: What must pass for the agent to `finish` the run.
    completion: tuple[Clause, ...]


class Finding(NamedTuple):
    kind: str
    #: `error`, `warning` or `note`.
    severity: str
    prompt_id: str | None
    file: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}: {self.severity}: {self.message} [{self.kind}]"


class Budget(Struct, frozen=True):
    max_tokens: int | None = None
    max_cost: float | None = None
    max_time: float | None = None


class Furnishing(Struct, frozen=True):
    """What a new worktree needs beyond its tracked files."""

    copy: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    timeout: float = 1800


class Step(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    source: Path
    #: Changes when the step's own text does.
    fingerprint: str
    #: The prompt is these, then `body`, then what the engine adds.
    preamble: tuple[str, ...] = ()
    body: str
    #: The steps that must have passed. `None` means "after the one before", which is only order.
    needs: tuple[str, ...] | None = None
    #: Why the step is left out of this run.
    skip: str | None = None
    labels: tuple[str, ...] = ()
    role: str | None = None
    phase: int = 1

    #: The step's home, as names in `Plan.repos`. `cwd` is relative to the first.
    repos: tuple[str, ...]
    cwd: str = "."
    env: dict[str, str] = {}
    agent: AgentSpec
    #: `None` where neither `models.yaml` nor the agent's catalog has a say.
    model_needs: ModelNeeds | None = None
    #: The agents for its later repairs, and the one that judges its diff.
    escalate: tuple[AgentSpec, ...] = ()
    review: AgentSpec | None = None
    script: Script = Script()
    #: Whether it goes on in the conversation of the last step that passed.
    shared: bool = False
    #: Whether its prompt quotes that step's answer.
    quotes_previous: bool = False
    timeout: float | None = None
    timeout_is_retried: bool = False
    idle_timeout: float
    check_timeout: float

    checks: tuple[Clause, ...] = ()
    #: Those of `checks` that are the project's. They run at its root, and once before any agent.
    project_checks: tuple[Clause, ...] = ()
    project_repo: str = ""
    check_retries: int = 0
    #: Patterns that replace the default check inputs.
    check_inputs: tuple[str, ...] | None = None
    must_fail_first: bool = False
    #: Checks that pass before the agent has run are enough. `repair` starts with those that fail.
    verify_first: Literal["skip", "repair"] | None = None
    #: Whether checks that prove its change make up for an agent's error.
    overridable: bool = True
    control: Control | None = None
    #: The clauses that a person has dropped from it during the run.
    relaxed: tuple[str, ...] = ()
    approve: bool = False
    #: A finished step waits to land while one with a lower number is running.
    priority: int | None = None
    scope: Scope = Scope()
    #: For its other repositories.
    other_scopes: dict[str, Scope] = {}
    #: A gate must report that it is blocked. With `none`, the agent gets the bare text, and need not answer.
    report: Literal["required", "optional", "gate", "none"]
    allow_empty: bool
    recovery: Recovery = Recovery()
    #: The commit message, or `None` where the plan owns the commits.
    commit: str | None
    #: Where `source` is a list: its content with this step marked as done, or `None` if it lacks the step.
    tick: Callable[[bytes], bytes | None] | None = None
    #: Whether the steps before it are meant to leave the project's checks failing.
    red_before: bool = False
    #: What an agent that is sent bare text is told, when its turn has been cut short.
    resume_prompt: str = "Continue\n"
    wiring: Wiring | None = None

    @property
    def is_command(self) -> bool:
        """A command is the user's own, so it has no scope, and may move HEAD anywhere."""
        return self.agent.name == COMMAND

    def scope_in(self, repo: str) -> Scope:
        return self.other_scopes.get(repo, self.scope)

    def placed(self, clauses: Iterable[Clause]) -> list[Check]:
        own = Check(
            Clause(), self.id, self.repos[0], self.cwd, self.env, self.check_timeout, self.check_retries
        )
        projects = replace(own, repo=self.project_repo, cwd=".", env={})
        return [replace(projects if one in self.project_checks else own, clause=one) for one in clauses]


def with_each_agent(steps: Iterable[Step]) -> list[Step]:
    """Each step, once for every agent that may be called for it."""
    return [replace(s, agent=spec) for s in steps for spec in (s.agent, *s.escalate, s.review) if spec]


class Plan(Struct, frozen=True, kw_only=True):
    #: The plan's paths, relative to the first repository where they lie inside it.
    paths: tuple[str, ...]
    folder: Path
    repos: dict[str, Path]
    #: More names for folders: each is in a repository, at a path.
    places: dict[str, tuple[str, str]] = {}
    steps: tuple[Step, ...]
    #: The groups and loops that `steps` stand in. Without them, `needs` gives the order.
    flow: Flow | None = None
    #: A command that lands the run, in place of a merge.
    landing: Step | None = None
    #: A label for each phase.
    phases: dict[str, str] = {}
    #: Why its repositories cannot be used. That does not keep it from being looked at.
    unready: tuple[Problem, ...] = ()
    findings: tuple[Finding, ...] = ()
    #: The steps that another tool has completed. They count in the plan's first run.
    completed: frozenset[str] = frozenset()
    #: Whether a step that is left out must have passed, for those that need it to run.
    strict_needs: bool = False
    #: Whether a run is over before it starts, if its completion checks pass.
    may_be_complete: bool = True
    detail: Detail = Detail()
    #: Each file that the loader read or looked for, with its digest. All are protected.
    sources: dict[str, str | None] = {}
    #: Patterns that no step may touch.
    protected: tuple[str, ...] = ()
    warnings: tuple[Problem, ...] = ()
    #: Whether `run` continues the plan's latest run.
    continues: bool = True
    #: Its run lands as a whole, not step by step: once it has passed, as a fast-forward, and is then over.
    lands_whole: bool = False
    keep_going: bool = False
    #: Whether each step needs a tree with no changes, untracked files included.
    require_clean: bool = False
    #: Whether a failed step's changes are cleared even when the run ends there.
    rollback: bool = False
    #: Whether to go on though the project's checks fail before any step.
    allow_red: bool = False
    budget: Budget = Budget()
    #: Shell commands to run when the run ends, or needs a person.
    notify: tuple[str, ...] = ()

    #: Above 1, each step runs in a lane: a worktree from a pool.
    jobs: int = 1
    check_jobs: int | None = None
    #: The Temporal server through which workers get the steps' jobs, and the git remote for their code.
    cluster: str | None = None
    remote: str | None = None
    #: Whether the run has a worktree and a branch of its own, and whether the user's is then fast-forwarded.
    worktree: bool = False
    fast_forward: bool = False
    #: The checkout that its repository is a standing worktree of, as a named worker's is.
    worktree_of: Path | None = None
    furnishing: Furnishing = Furnishing()

    @property
    def root(self) -> Path:
        return next(iter(self.repos.values()))

    @property
    def lists(self) -> set[str]:
        """The sources that steps are ticked in."""
        return {str(step.source) for step in self.steps if step.tick}

    @property
    def address(self) -> str:
        """Where it is, by which its runs are found from anywhere."""
        return os.path.normpath(self.root / self.paths[0])

    def folders(self, roots: Mapping[str, Path] = {}) -> dict[str, Path]:
        """Every name that a check may use, where `roots` says that some repositories are."""
        roots = {**self.repos, **roots}
        return {
            **roots,
            **{name: roots[repo] / at for name, (repo, at) in self.places.items()},
            "packet": self.folder,
        }


def find_step(steps: Sequence[Step], word: str) -> Step:
    """The step that a person means by its id, its file's name or its number."""
    found = [step for step in steps if step.id in (word, word.lstrip("0").zfill(2))] or [
        step
        for step in steps
        if word in (step.source.name, step.source.stem, step.source.stem.partition("-")[0])
    ]
    if len(found) != 1:
        cause = f"{word!r} fits several steps" if found else f"no step is named {word!r}"
        raise Refused(Problem(cause, suggest(word, [step.id for step in found or steps])))
    return found[0]
