"""How a run came to be as it is: what its status leaves out, and the fuller views show."""

import json
import time
from collections.abc import Sequence
from sqlite3 import Connection
from typing import NamedTuple

from treadle.journal import queries, statuses
from treadle.journal.records import Event, RunStatus, epoch
from treadle.plan import shape
from treadle.plan.usage import Usage


class Stint(NamedTuple):
    """An attempt, with its place and time. Lane 0 is the run's own checkout."""

    step: str
    number: int
    kind: str
    state: str
    failure: str | None
    lane: int
    start: float
    end: float
    usage: Usage
    #: On a cluster, where its agent ran last.
    worker: str | None = None

    @property
    def place(self) -> str:
        return self.worker or (f"lane {self.lane}" if self.lane else "")


class Judged(NamedTuple):
    check: str
    passed: bool
    output: str


class StepHistory(NamedTuple):
    #: `None` where it only comes after the step before it.
    needs: Sequence[str] | None
    stints: list[Stint]
    #: As they were when it was last judged.
    checks: list[Judged]
    answer: str | None
    events: list[Event]


class History(NamedTuple):
    run: RunStatus
    steps: dict[str, StepHistory]
    events: list[Event]

    @property
    def stints(self) -> list[Stint]:
        return sorted((one for step in self.steps.values() for one in step.stints), key=lambda one: one.start)


def history(db: Connection, run_id: str) -> History:
    with db:
        db.execute("BEGIN")  # so that a step which appears meanwhile is in all of these, or in none
        run, rows = statuses.run(db, run_id), queries.step_rows(db, run_id)
        attempts = {name: queries.attempt_rows(db, run_id, name) for name in rows}
        events, patterns = statuses.events(db, run_id), groups(db, run_id)
    if run.state == "interrupted" and queries.run_row(db, run_id)["ended_at"]:  # it has only just ended
        return history(db, run_id)
    last = time.time() if run.live else epoch(run.ended_at or run.updated_at)
    steps, after = {}, shape.needs(rows, patterns) if run.pipeline else {}
    for step in run.steps:
        workers = {call.attempt: call.worker for call in step.calls if call.purpose == "work"}
        stints = [
            Stint(
                step.id,
                number,
                *attempt,
                lane=row["lane"],
                start=row["started_at"],
                end=row["ended_at"] or max(last, row["started_at"]),
                usage=queries.usage_in(row),
                worker=workers.get(number),
            )
            for number, (attempt, row) in enumerate(zip(step.attempts, attempts[step.id], strict=True), 1)
        ]
        row = rows[step.id]
        checks = [Judged(*check) for check in json.loads(row["checks"])]
        judged = {check.check for check in checks}  # a reviewer, a hook or its scope may have failed it too
        checks += [Judged(check, False, why) for check, why in step.failed_checks if check not in judged]
        needs = after.get(step.id, json.loads(row["needs"] or "null"))
        steps[step.id] = StepHistory(needs, stints, checks, row["answer"], [])
    for event in events:
        if event.step in steps:
            steps[event.step].events.append(event)
    return History(run, steps, events)


def groups(db: Connection, run: str) -> list[shape.Pattern]:
    """The parallel groups of a pipeline, and of each graft."""
    marks = db.execute("SELECT value FROM marks WHERE run = ?", (run,))
    return [pattern for (mark,) in marks for pattern in json.loads(mark).get("groups", ())]


def calls_for_a_person(db: Connection, run: str) -> set[tuple[str, str]]:
    """The steps that cannot go on, or cannot be landed, without one; each with the reason."""
    query = """
        SELECT id, coalesce(reason, state) FROM steps WHERE run = ? AND (
            state = 'blocked'
            OR state = 'waiting' AND on_person
            OR state IN ('waiting', 'passed') AND json_extract(approval, '$.state') = 'needed'
        )"""
    return {(step, reason) for step, reason in db.execute(query, (run,))}
