"""What the journal holds about an unfinished step, so that it can go on after a kill."""

import json
from typing import Any, Literal, Self

import msgspec

from treadle.agents.base import AgentError
from treadle.checks.site import Result
from treadle.engine.step.decide import Failure, Past
from treadle.git.checkout import Base
from treadle.journal.records import AttemptKind, Proof

#: - `agent`: the agent may be writing.
#: - `judge`: it has answered, and the working tree is its work.
#: - `checks`: hooks or checks may be writing, so `trees` is put back before anything else.
#: - `landing`: the same, and `commits` were checked and may be on the branch already.
#: - `rest`: nothing runs. Whatever differs from `trees` is a person's doing.
Phase = Literal["agent", "judge", "checks", "landing", "rest"]


class Answer(msgspec.Struct, frozen=True):
    """An agent's reply, once its report has been read."""

    #: The end of its final message.
    text: str = ""
    error: AgentError | None = None
    bad_news: str | None = None
    denied: tuple[str, ...] = ()
    failure_report: dict[str, Any] = {}
    #: Under agent control: the action that it asked for, and why.
    directive: tuple[str, str] | None = None


class Sequel(msgspec.Struct, frozen=True):
    """What follows once an iteration has landed."""

    action: Literal["continue", "repeat", "finish", "block", "fail"] = "continue"
    failure: Failure | None = None
    failed: list[Result] = []
    #: For the next iteration's prompt.
    advice: str = ""


class Weakening(msgspec.Struct):
    """Edits to check inputs without which the checks do not pass."""

    paths: list[str] = []
    checks: list[str] = []
    #: The earlier steps' commits that have such edits, and whether this step has too.
    commits: list[str] = []
    own: bool = False
    #: The edits that no step's scope names, and that a person must therefore approve.
    diff: str = ""


class OpenCall(msgspec.Struct):
    """The latest call of an agent."""

    #: Its row in the journal's calls, and a digest of what it is for.
    number: int
    subject: str
    #: While it runs on another machine, how the executor finds it again.
    ticket: str | None = None


class Progress(msgspec.Struct, kw_only=True):
    """`bases`, `trees`, `tips`, `ignored` and `commits` have an item for each of the step's repositories."""

    phase: Phase = "rest"
    #: The lane that it runs in, or 0.
    lane: int = 0
    repos: tuple[str, ...]
    iteration: int = 1
    #: The commits of its earlier iterations, and what those have to tell this one.
    earlier_commits: list[str] = []
    earlier_advice: str = ""
    #: What people have told its agent.
    steers: list[str] = []
    #: Whether it is judged before any agent has run.
    unaided: bool = False
    #: Whether its list had it as done when it began.
    was_ticked: bool = False
    bases: list[Base]
    #: The last snapshot, and the branch's tip at that time.
    trees: list[str]
    tips: list[str]
    #: The ignored files that it may not touch, as they were before the agent ran.
    ignored: list[dict[str, str]] | None = None
    #: The files that the loader read, and the agent changed.
    touched_sources: list[str] = []

    #: The latest row in the journal's attempts, and whether it is still open.
    seq: int = 0
    open: bool = False
    #: These describe the open attempt, or else the next one.
    kind: AttemptKind = "run"
    number: int = 1
    advice: str = ""
    waited: bool = False
    #: How many attempts were played to their end, which is the simulated agent's place in its script.
    played: int = 0
    conversation: str | None = None
    call: OpenCall | None = None
    #: The agent and the text that `answer` is for.
    agent: str = ""
    asked: str = ""
    answer: Answer | None = None
    #: Whether its checks have made up for the answer's error, by failing without the change.
    overridden: bool = False

    #: The decisions since the step started, or was last resumed after it had ended.
    history: list[Past] = []
    #: What the last attempt failed, and on what the step ended, if it did.
    failed: tuple[Result, ...] = ()
    failed_on: str = "checks"
    ended: Failure | None = None

    #: Whether its checks were seen to fail before it began.
    primed: bool = False
    #: Whether it rests only for a person's answer.
    awaiting: bool = False
    #: A digest of the work that its reviewer has passed.
    reviewed: str = ""

    #: How many landings the run had when the step began, and how many its base has.
    ledger_start: int = 0
    ledger_now: int = 0
    #: Whether it was merged cleanly since the agent last ran, and else what conflicted.
    merged: bool = False
    unmerged: list[str] = []
    #: For each file that has conflicted, how many of its own lines look like markers.
    markers: dict[str, int] = {}

    #: The artifacts that it binds when it passes.
    bound: dict[str, str] = {}
    proof: Proof | None = None
    weakening: Weakening | None = None
    flaky: list[str] = []
    sequel: Sequel = Sequel()
    commits: list[str | None] = []

    @property
    def resumes_turn(self) -> bool:
        """Whether the next call goes on with a turn that an error has cut."""
        return (
            self.kind == "resume"
            and bool(self.conversation)
            and [p.action for p in self.history[-1:]] == ["resume"]
        )

    def dump(self) -> object:
        return msgspec.to_builtins(self)

    @classmethod
    def load(cls, text: str | None) -> Self | None:
        # Through `json`, since msgspec refuses the file names that are not UTF-8.
        return msgspec.convert(json.loads(text), cls) if text else None
