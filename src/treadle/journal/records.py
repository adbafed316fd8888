"""What the journal says about runs. With `--json` these are printed field for field."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from treadle.plan.usage import Usage

RunState = Literal["queued", "running", "waiting", "passed", "failed", "blocked", "stopped", "interrupted"]
StepState = Literal["pending", "running", "waiting", "passed", "failed", "blocked", "skipped"]
Proof = Literal["checked", "edited-checks", "claimed"]
AttemptKind = Literal["run", "retry", "resume", "repair"]
Severity = Literal["info", "warning", "error"]


class Attempt(NamedTuple):
    kind: AttemptKind
    state: Literal["running", "passed", "failed", "blocked", "interrupted"]
    failure: str | None


class AgentCall(NamedTuple):
    #: Its place in the step's `attempts`, from 1.
    attempt: int
    purpose: Literal["work", "review"]
    agent: str
    model: str | None
    usage: Usage
    #: On a cluster, where it ran last.
    worker: str | None = None


class ModelUsage(NamedTuple):
    agent: str
    model: str | None
    usage: Usage


def rounded(usage: Sequence[Any]) -> Usage:
    """Without the noise that adding up costs leaves."""
    return Usage._make((*usage[:-1], usage[-1] and round(usage[-1], 8)))


def by_model(calls: Iterable[AgentCall]) -> list[ModelUsage]:
    sums: dict[tuple[str, str | None], Usage] = {}
    for call in calls:
        sums[call.agent, call.model] = sums.get((call.agent, call.model), Usage()).plus(call.usage)
    return [ModelUsage(*key, rounded(usage)) for key, usage in sums.items()]


class FailedCheck(NamedTuple):
    check: str
    output: str


class Approval(NamedTuple):
    """A question for a person, about one exact piece of work."""

    #: `step`: may it land? `edits`: it has landed, but do its edited checks still count?
    kind: Literal["step", "edits"]
    state: Literal["needed", "approved", "rejected"]
    paths: list[str]
    diff: str
    #: The commits to revert if the answer is no.
    commits: list[str]
    key: str = ""
    note: str | None = None


class Request(NamedTuple):
    """What a person has asked of a run."""

    id: int
    time: str
    step: str | None
    kind: Literal["steer", "amend", "relax", "view"]
    text: str
    author: str
    reason: str | None
    #: For an amendment: `pre_verify`, `post_failure` or `post_success`.
    timing: str | None
    state: Literal["pending", "applied", "refused"]
    note: str | None


class ControlStatus(NamedTuple):
    iteration: int
    max_iterations: int
    #: What the agent last said of how far it is: `cursor`, `unit`, `summary`, and whether that is `stale`.
    progress: dict[str, Any] | None


class StepStatus(NamedTuple):
    id: str
    title: str
    state: StepState
    proof: Proof | None
    reason: str | None
    commits: list[str]
    attempts: list[Attempt]
    calls: list[AgentCall]
    #: The agent and the model that worked on it last.
    agent: str
    model: str | None
    usage: Usage
    usage_by_model: list[ModelUsage]
    labels: list[str]
    #: What the agent is doing now.
    activity: str | None
    log: str | None
    #: Where its latest work is kept.
    ref: str | None
    #: The worktree that holds it, while it is unfinished in a lane.
    workdir: str | None
    approval: Approval | None
    #: The checks that passed only when they were run again.
    flaky: list[str]
    agent_control: ControlStatus | None
    steer_count: int
    #: Of its child run.
    outcome: Literal["landed", "landed-externally", "abandoned"] | None
    failed_checks: list[FailedCheck]
    failure_report: dict[str, Any] | None
    #: Times are UTC, in ISO 8601.
    started_at: str | None
    ended_at: str | None


class RunStatus(NamedTuple):
    id: str
    state: RunState
    reason: str | None
    plan: str
    repo: str
    branch: str | None
    workdir: str
    usage: Usage
    #: The command to type next.
    next: str | None
    #: Whether its runner is alive.
    live: bool
    waiting_until: str | None
    #: How long it has run, over all of its starts.
    elapsed_seconds: float
    created_at: str
    started_at: str
    updated_at: str
    ended_at: str | None
    #: A pipeline's name.
    pipeline: str | None
    #: The agent of its first agent step.
    client: str | None
    description: str | None
    #: The boss whose child it is.
    parent_id: str | None
    #: The address of the stage that it is at, or ended at, and why it ended there.
    stage: str | None
    bail_class: str | None
    bail_detail: str | None
    #: What a person has said became of it, with `ack` or `skip`.
    external_outcome: Literal["landed", "abandoned"] | None
    #: That of the step which last ran under agent control. `None` in a list of runs.
    agent_control: ControlStatus | None
    #: Empty in a list of runs.
    steps: list[StepStatus]

    @property
    def headline(self) -> "Headline":
        return Headline(self.id, self.state, self.plan, self.repo, epoch(self.started_at), self.usage)


class Headline(NamedTuple):
    """A run, as a list has it."""

    id: str
    state: RunState
    plan: str
    repo: str
    #: In seconds since the epoch.
    started: float
    usage: Usage


#: The last two rows are told to listeners only, and have the id 0.
EventType = Literal[
    "run.queued", "run.started", "run.agent", "run.ended", "run.landed", "warning",
    "step.started", "step.waiting", "step.merged", "step.iterated", "step.passed", "step.failed",
    "step.blocked", "step.approved", "step.rejected", "attempt.started", "prompt.recovering",
    "review.started", "review.passed", "step.child", "step.status", "step.placed",
    "work.folded", "work.put_back", "work.cleared", "work.resumed",
    "control.steer", "control.amend", "control.relax", "control.view",
    "run.view", "step.diff", "agent.started", "agent.usage", "agent.output",
    "agent.message", "agent.thinking", "agent.tool", "agent.tool_output", "agent.tool_failed", "agent.stderr",
]  # fmt: skip


class Event(NamedTuple):
    id: int
    time: str
    run: str
    step: str | None
    type: EventType
    severity: Severity
    text: str


def epoch(moment: str) -> float:
    """One of these records' times, in seconds."""
    return datetime.fromisoformat(moment).timestamp()


def plain(value: Any) -> Any:
    """Records as dictionaries, all the way down."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {name: plain(item) for name, item in zip(value._fields, value, strict=True)}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
