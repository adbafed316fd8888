"""Runs, steps and events as they are shown: records, made from the journal's rows."""

import json
from functools import cache, reduce
from sqlite3 import Connection, Row

from treadle.journal import directives
from treadle.journal.home import control_folder, live_lock
from treadle.journal.queries import (
    SUMS,
    approval,
    calls,
    commits,
    requests,
    run_row,
    step_rows,
    usage_in,
    utc,
    utc_in_sql,
)
from treadle.journal.records import (
    AgentCall,
    Attempt,
    ControlStatus,
    Event,
    FailedCheck,
    Headline,
    Request,
    RunStatus,
    StepStatus,
    by_model,
    rounded,
)
from treadle.journal.team_schema import IS_QUEUED
from treadle.plan.usage import Usage
from treadle.process import locks

#: The columns of a `RunStatus`, in its order.
_STATUS = {name: f"runs.{name}" for name in RunStatus._fields[:-2]} | {
    "plan": "paths",
    "usage": "NULL",
    "live": "runs.ended_at IS NULL",
    "elapsed_seconds": "round(elapsed, 3)",
    "parent_id": "parent",
    **{name: utc_in_sql(f"runs.{name}") for name in RunStatus._fields if name.endswith("_at")},
}
_WITH_USAGE = f"{SUMS} FROM runs LEFT JOIN attempts ON attempts.run = runs.id"
_RUNS = f"SELECT {', '.join(_STATUS.values())}, {IS_QUEUED}, {_WITH_USAGE}"
_NEWEST_FIRST = "WHERE closed <= ? GROUP BY runs.rowid ORDER BY runs.turn DESC"


def runs(db: Connection, closed: bool) -> list[RunStatus]:
    """Every run, newest first, without its steps. The closed ones are included only with `closed`."""
    return [_run(db, row) for row in db.execute(f"{_RUNS} {_NEWEST_FIRST}", (closed,))]


def headlines(db: Connection, closed: bool) -> list[Headline]:
    """The same runs, at half the cost."""
    is_open = f"runs.ended_at IS NULL OR {IS_QUEUED}"
    query = f"SELECT id, runs.state, paths, repo, runs.started_at, {is_open}, {_WITH_USAGE} {_NEWEST_FIRST}"
    return [
        Headline(run, summary(db, run).state if open else state, _plan(paths), repo, started, rounded(usage))
        for run, state, paths, repo, started, open, *usage in db.execute(query, (closed,))
    ]


def summary(db: Connection, run_id: str) -> RunStatus:
    """Without its steps."""
    return _run(db, db.execute(f"{_RUNS} WHERE runs.id = ?", (run_id,)).fetchone())


def run(db: Connection, run_id: str) -> RunStatus:
    status = summary(db, run_id)
    attempts: dict[str, list[Row]] = {}
    for row in db.execute("SELECT * FROM attempts WHERE run = ? ORDER BY step, seq", (run_id,)):
        attempts.setdefault(row["step"], []).append(row)
    rows, made = step_rows(db, run_id).items(), calls(db, run_id)
    steps = [_step(row, attempts.get(name, []), made.get(name, []), status) for name, row in rows]
    controlled = sorted(
        (step for step in steps if step.agent_control), key=lambda step: step.started_at or ""
    )
    return status._replace(steps=steps, agent_control=controlled[-1].agent_control if controlled else None)


def _run(db: Connection, row: Row) -> RunStatus:
    run, state, reason, paths, repo, branch, workdir, _, then, unended, until, *rest = row[: len(_STATUS)]
    queued, *usage = row[len(_STATUS) :]
    live = bool(unended) and locks.is_held(live_lock(run))
    if unended and not live:
        # It may have ended in good order since `row` was read.
        if run_row(db, run)["ended_at"] is not None:
            return summary(db, run)
        state, reason, then = "interrupted", "its runner died", f"treadle resume {run}"
    if queued and not live:
        state, reason, then = "queued", None, "treadle queue list"
    until = _maybe_utc(until) if live else None
    first = (run, state, reason, _plan(paths), repo, branch, workdir, rounded(usage), then, live, until)
    return RunStatus._make((*first, *rest, None, []))


@cache
def _plan(paths: str) -> str:
    return " ".join(json.loads(paths))


def _step(row: Row, attempts: list[Row], made: list[AgentCall], run: RunStatus) -> StepStatus:
    cut = run.state in ("interrupted", "stopped") and row["state"] in ("running", "waiting")
    cut = cut and not (row["approval"] and row["state"] == "waiting")
    return StepStatus(
        id=row["id"],
        title=row["title"],
        state="pending" if cut else row["state"],
        proof=row["proof"],
        reason="interrupted" if cut else row["reason"],
        commits=commits(row),
        attempts=[
            Attempt(a["kind"], "interrupted" if cut and a["state"] == "running" else a["state"], a["failure"])
            for a in attempts
        ],
        calls=made,
        agent=row["agent"],
        model=row["model"],
        usage=rounded(reduce(Usage.plus, map(usage_in, attempts), Usage())),
        usage_by_model=by_model(made),
        labels=json.loads(row["labels"]),
        activity=row["activity"] if run.live else None,
        log=row["log"],
        ref=row["ref"],
        workdir=row["workdir"] if row["progress"] else None,
        approval=approval(row),
        flaky=json.loads(row["flaky"]),
        agent_control=_control(row) if row["control"] else None,
        steer_count=row["steers"],
        outcome=row["outcome"],
        failed_checks=[FailedCheck(*pair) for pair in json.loads(row["findings"])],
        failure_report=json.loads(row["failure_report"] or "null"),
        started_at=_maybe_utc(row["started_at"]),
        ended_at=_maybe_utc(row["ended_at"]),
    )


def _control(step: Row) -> ControlStatus:
    known = json.loads(step["control"])
    cursor = directives.progress(control_folder(step["run"], step["id"]), known["iteration"])
    return ControlStatus(known["iteration"], known["max_iterations"], cursor)


def _maybe_utc(seconds: float | None) -> str | None:
    return None if seconds is None else utc(seconds)


def events(db: Connection, run: str | None, after: int = 0) -> list[Event]:
    """The events of one run, or of all, that are newer than the event `after`."""
    query = "SELECT id, time, run, step, type, severity, text FROM events WHERE id > :after"
    rows = db.execute(f"{query} {'AND run = :run' if run else ''} ORDER BY id", {"after": after, "run": run})
    return [Event(row[0], utc(row[1]), *row[2:]) for row in rows]


def request_records(db: Connection, run: str) -> list[Request]:
    rows = (
        dict(row, time=utc(row["time"]), text=json.loads(row["value"])["text"]) for row in requests(db, run)
    )
    return [Request._make(row[name] for name in Request._fields) for row in rows]
