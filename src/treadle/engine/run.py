"""A live run: what its steps share."""

import asyncio
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from treadle.checks.junit import Tests
from treadle.engine.budget import Meter
from treadle.engine.due import Due
from treadle.engine.executor import Executor
from treadle.engine.flow.artifacts import Artifacts
from treadle.engine.homes.gate import Gate
from treadle.engine.homes.lanes import Lanes
from treadle.engine.homes.place import Place
from treadle.engine.ledger import Ledger
from treadle.engine.local import Local
from treadle.git.checkout import Checkout
from treadle.journal import queries
from treadle.journal.home import run_folder
from treadle.journal.recorder import Recorder
from treadle.plan.digest import file_digest
from treadle.plan.model import Budget, Plan, Step
from treadle.plan.naming import safe_name
from treadle.process.output import Log


class Run:
    def __init__(self, plan: Plan, journal: Recorder, place: Place) -> None:
        self.id = journal.id
        self.plan = plan
        self.steps = {step.id: step for step in plan.steps}
        #: As they were loaded. In `steps`, those of a flow are replaced by what they become in each pass.
        self.templates = dict(self.steps)
        self.artifacts = Artifacts(journal)
        #: A parallel child's own variables.
        self.env: dict[str, str] = {}
        self.journal = journal
        self.secrets = journal.secrets
        self.place = place
        self.pool = place.pool
        self.executor: Executor = Local()
        self.ledger = Ledger(journal)
        self.meter = Meter(Budget(), journal, 0)
        self.gate = Gate(place.main, place.ref)
        self.lanes = Lanes(self.id, place.origin, plan.furnishing, ())
        self.check_slots = asyncio.Semaphore(plan.check_jobs or plan.jobs)
        #: The tests of each check that was red before the run, and may stay so.
        self.red: Mapping[str, Tests] = {}
        #: Each agent's conversation, and each step's answer, from the steps that have passed.
        self.conversations: dict[str, str | None] = {}
        self.answers: dict[str, str] = {}
        #: For each agent that has met a limit: until when, and what it said.
        self.limits: dict[str, tuple[Due, str]] = {}
        #: The plan's files that a person has changed since the run last started.
        self.edited_sources: frozenset[str] = frozenset()
        #: For each step whose agent is at work, how to steer it.
        self.steerable: dict[str, Callable[[str], None]] = {}
        self.detail = plan.detail
        self.may_be_complete = plan.may_be_complete
        #: The checkouts whose snapshots are up to date.
        self.current: set[Checkout] = set()
        # A run in a worktree leaves the user's checkout free, and the plan's files there with it.
        watched = (
            path for path in plan.sources if not (place.worktree and Path(path).is_relative_to(plan.root))
        )
        self._stamps = {path: _stamp(path) for path in {*watched} - plan.lists}
        self._waits: dict[str, tuple[str, float | None] | None] = {}

    def log(self, step: Step) -> Log:
        folder = run_folder(self.id)
        return Log(folder / f"{safe_name(step.id)}.log" if folder.exists() else None, self.secrets)

    def warn(self, step: str | None, text: str) -> None:
        self.journal.event("warning", text, step, "warning")

    def touched_sources(self) -> list[str]:
        """The files that the loader read, and that have changed since they were last asked about."""
        stirred = {path: now for path, stamp in self._stamps.items() if (now := _stamp(path)) != stamp}
        self._stamps |= stirred
        theirs = self.persisted() if stirred else set()
        return [
            path for path in stirred if file_digest(path) != self.plan.sources[path] and path not in theirs
        ]

    def persisted(self) -> set[str]:
        """The steps' files that are as an amendment has left them."""
        edits = (edit for edit in queries.contract_edits(self.journal.db, self.id) if "file" in edit)
        return {edit["file"] for edit in edits if file_digest(edit["file"]) == edit["digest"]}

    def waiting(self, step: Step, reason: str, until: float | None = None, on_person: bool = False) -> None:
        self._waits[step.id] = (f"{step.id}: {reason}", until)
        with self.journal.together():
            self.journal.step(step.id, state="waiting", reason=reason, on_person=on_person)
            self._show_state()
            self.journal.event("step.waiting", f"waiting: {reason}", step.id, "warning")

    def working(self, step: Step) -> None:
        self._waits[step.id] = None
        with self.journal.together():
            self.journal.step(step.id, state="running", reason=None)
            self._show_state()

    def ended(self, step: Step) -> None:
        self._waits.pop(step.id, None)
        if any(self._waits.values()):
            self._show_state()

    def _show_state(self) -> None:
        """The run is waiting when all of its steps are."""
        waits = list(self._waits.values())
        reason, until = waits[0] if waits and waits[0] and all(waits) else (None, None)
        self.journal.run(state="waiting" if reason else "running", reason=reason, waiting_until=until)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size
