"""The Plan: what every format loads into. A format's habits are fields here."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from msgspec import Struct, convert, to_builtins
from msgspec.structs import asdict, replace

from treadle.plan.clauses import KINDS, Clause
from treadle.plan.digest import digest
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.recovery import Recovery
from treadle.plan.script import Script

Sandbox = Literal["read-only", "workspace-write", "danger-full-access"]
Approval = Literal["never", "on-failure", "on-request", "untrusted"]


class AgentSpec(Struct, frozen=True):
    """Which agent does a step, and with what rights."""

    name: str
    #: The program to start; for `cmd`, the whole command.
    program: str | None = None
    model: str | None = None
    effort: str | None = None
    profile: str | None = None
    sandbox: Sandbox = "workspace-write"
    approval: Approval = "never"
    network: bool = False
    web_search: bool = False
    images: tuple[Path, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}:{self.model}" if self.model else self.name


class Scope(Struct, frozen=True):
    #: A changed path must match each of these lists: the step's, and its role's.
    allowed: tuple[tuple[str, ...], ...] = ()
    forbidden: tuple[str, ...] = ()
    #: The step's own list. Check inputs that it names may be edited without approval.
    own: tuple[str, ...] = ()


class Check(Struct, frozen=True):
    """A clause, with all that it takes to run it away from its step."""

    clause: Clause
    step: str
    cwd: str
    env: dict[str, str]
    timeout: float
    retries: int

    @property
    def key(self) -> str:
        """Equal for checks that do the same thing."""
        return digest(ascii((self.clause.key, _given(self.clause), self.cwd, self.env)).encode())

    def dump(self) -> dict[str, Any]:
        return {**asdict(self), "clause": _given(self.clause), "kind": self.clause.key}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        rest = (stored[name] for name in cls.__struct_fields__[1:])
        return cls(convert(stored["clause"], KINDS[stored["kind"]]), *rest)


def _given(clause: Clause) -> dict[str, Any]:
    return {name: value for name, value in to_builtins(clause).items() if value is not None}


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

    #: The step's home, as names in `Plan.repos`. `cwd` is relative to the first.
    repos: tuple[str, ...]
    cwd: str = "."
    env: dict[str, str] = {}
    agent: AgentSpec
    script: Script = Script()
    #: Whether it goes on in the conversation of the last step that passed.
    shared: bool = False
    #: Whether its prompt quotes that step's answer.
    quotes_previous: bool = False
    timeout: float | None = None
    idle_timeout: float
    check_timeout: float

    checks: tuple[Clause, ...] = ()
    #: Those of `checks` that are the project's. They run at its root, and once before any agent.
    project_checks: tuple[Clause, ...] = ()
    check_retries: int = 0
    #: Patterns that replace the default check inputs.
    check_inputs: tuple[str, ...] | None = None
    must_fail_first: bool = False
    approve: bool = False
    #: A finished step waits to land while one with a lower number is running.
    priority: int | None = None
    scope: Scope = Scope()
    #: A gate must report that it is blocked.
    report: Literal["required", "optional", "gate"]
    allow_empty: bool
    recovery: Recovery = Recovery()
    #: The commit message, or `None` where the plan owns the commits.
    commit: str | None

    def placed(self, clauses: Iterable[Clause]) -> list[Check]:
        own = Check(Clause(), self.id, self.cwd, self.env, self.check_timeout, self.check_retries)
        projects = replace(own, cwd=".", env={})
        return [replace(projects if one in self.project_checks else own, clause=one) for one in clauses]


class Plan(Struct, frozen=True, kw_only=True):
    #: The plan's paths, relative to the first repository where they lie inside it.
    paths: tuple[str, ...]
    folder: Path
    repos: dict[str, Path]
    steps: tuple[Step, ...]
    #: Each file that the loader read or looked for, with its digest. All are protected.
    sources: dict[str, str | None] = {}
    #: Patterns that no step may touch.
    protected: tuple[str, ...] = ()
    warnings: tuple[Problem, ...] = ()
    #: Whether `run` continues the plan's latest run.
    continues: bool = True
    keep_going: bool = False
    #: Whether each step needs a tree with no changes, untracked files included.
    require_clean: bool = False
    #: Whether a failed step's changes are cleared even when the run ends there.
    rollback: bool = False
    #: Whether to go on though the project's checks fail before any step.
    allow_red: bool = False
    budget: Budget = Budget()

    #: Above 1, each step runs in a lane: a worktree from a pool.
    jobs: int = 1
    check_jobs: int | None = None
    #: Whether the run has a worktree and a branch of its own, and whether the user's is then fast-forwarded.
    worktree: bool = False
    fast_forward: bool = False
    furnishing: Furnishing = Furnishing()

    @property
    def root(self) -> Path:
        return next(iter(self.repos.values()))


def find_step(steps: Sequence[Step], word: str) -> Step:
    """The step that a person means by its id, its file's name or its number."""
    found = [step for step in steps if step.id == word] or [
        step
        for step in steps
        if word in (step.source.name, step.source.stem, step.source.stem.partition("-")[0])
    ]
    if len(found) != 1:
        cause = f"{word!r} fits several steps" if found else f"no step is named {word!r}"
        raise Refused(Problem(cause, suggest(word, [step.id for step in found or steps])))
    return found[0]
