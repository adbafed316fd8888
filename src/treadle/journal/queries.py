"""Reading the journal."""

import json
import os
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

from treadle.journal import directives
from treadle.journal.home import control_folder, live_lock
from treadle.journal.records import (
    AgentCall,
    Approval,
    Attempt,
    ControlStatus,
    Event,
    FailedCheck,
    Request,
    RunStatus,
    StepStatus,
    by_model,
)
from treadle.journal.team_schema import IS_QUEUED
from treadle.plan.usage import Usage
from treadle.process import locks

_SUMS = ", ".join(f"sum({name}) AS {name}" for name in Usage._fields)
#: The columns of a `RunStatus`, in its order. In a long list, SQLite is quicker with times than Python.
_STATUS = {name: f"runs.{name}" for name in RunStatus._fields[:-2]} | {
    "plan": "paths",
    "usage": "NULL",
    "live": "runs.ended_at IS NULL",
    "waiting_until": "NULL",
    "elapsed_seconds": "round(elapsed, 3)",
    "parent_id": "parent",
    **{
        name: f"strftime('%Y-%m-%dT%H:%M:%fZ', runs.{name}, 'unixepoch')"
        for name in ("created_at", "started_at", "updated_at", "ended_at")
    },
}
_RUNS = f"""SELECT {", ".join(_STATUS.values())}, {_SUMS}, waiting_until, {IS_QUEUED}
FROM runs LEFT JOIN attempts ON attempts.run = runs.id"""


def utc(seconds: float) -> str:
    whole, millis = divmod(round(seconds * 1000), 1000)  # rounded as SQLite does
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(whole)) + f".{millis:03}Z"


def _maybe_utc(seconds: float | None) -> str | None:
    return None if seconds is None else utc(seconds)


def _usage(row: Row) -> Usage:
    *tokens, cost = (row[name] for name in Usage._fields)
    return Usage._make([*tokens, cost and round(cost, 8)])


def run_row(db: Connection, run: str) -> Row:
    row: Row = db.execute("SELECT * FROM runs WHERE id = ?", (run,)).fetchone()
    return row


def step_rows(db: Connection, run: str) -> dict[str, Row]:
    return {
        row["id"]: row for row in db.execute("SELECT * FROM steps WHERE run = ? ORDER BY position", (run,))
    }


def attempt_rows(db: Connection, run: str, step: str) -> list[Row]:
    return db.execute(
        "SELECT * FROM attempts WHERE run = ? AND step = ? ORDER BY seq", (run, step)
    ).fetchall()


def commits(step: Row) -> list[str]:
    found: list[str] = json.loads(step["commits"])
    return found


def approval(step: Row) -> Approval | None:
    return Approval(**json.loads(step["approval"])) if step["approval"] else None


def step_row(db: Connection, run: str, step: str) -> Row:
    row: Row = db.execute("SELECT * FROM steps WHERE run = ? AND id = ?", (run, step)).fetchone()
    return row


def landings(db: Connection, run: str, step: str | None = None) -> list[Row]:
    query = f"SELECT * FROM landings WHERE run = :run {'AND step = :step' if step else ''} ORDER BY id"
    return db.execute(query, {"run": run, "step": step}).fetchall()


def requests(db: Connection, run: str) -> list[Row]:
    return db.execute("SELECT * FROM requests WHERE run = ? ORDER BY id", (run,)).fetchall()


def request_records(db: Connection, run: str) -> list[Request]:
    rows = (
        dict(row, time=utc(row["time"]), text=json.loads(row["value"])["text"]) for row in requests(db, run)
    )
    return [Request._make(row[name] for name in Request._fields) for row in rows]


def contract_edits(db: Connection, run: str, step: str | None = None) -> list[dict[str, Any]]:
    edits = (
        row for row in requests(db, run) if row["kind"] in ("amend", "relax") and step in (None, row["step"])
    )
    return [json.loads(row["value"]) for row in edits]


def repos(run: Row) -> dict[str, Path]:
    return {name: Path(path) for name, path in json.loads(run["repos"]).items()}


def latest_at(db: Connection, path: str) -> str | None:
    """The latest run whose plan is at a path, or that has one of its other repositories there."""
    query = "SELECT id FROM runs WHERE address = ? OR instr(repos, ?) AND workdir != ? ORDER BY turn DESC"
    row = db.execute(query, (path, json.dumps(path), path)).fetchone()
    return str(row[0]) if row else None


def is_green(db: Connection, key: str) -> bool:
    return bool(db.execute("SELECT 1 FROM green WHERE key = ?", (key,)).fetchone())


def run_usage(db: Connection, run: str) -> Usage:
    return _usage(db.execute(f"SELECT {_SUMS} FROM attempts WHERE run = ?", (run,)).fetchone())


def calls(db: Connection, run: str) -> dict[str, list[AgentCall]]:
    found: dict[str, list[AgentCall]] = {}
    for row in db.execute("SELECT * FROM calls WHERE run = ? ORDER BY id", (run,)):
        call = AgentCall(
            row["attempt"], row["purpose"], row["agent"], row["model"], _usage(row), row["worker"]
        )
        found.setdefault(row["step"], []).append(call)
    return found


def call_usage(db: Connection, number: int) -> Usage:
    return _usage(db.execute("SELECT * FROM calls WHERE id = ?", (number,)).fetchone())


def sources(db: Connection, run: str) -> dict[str, str | None]:
    return dict(db.execute("SELECT path, digest FROM sources WHERE run = ?", (run,)).fetchall())


def conversation_totals(db: Connection, conversation: str | None) -> Usage:
    query = "SELECT totals FROM attempts WHERE conversation = ? AND totals NOT NULL ORDER BY rowid DESC"
    row = db.execute(query, (conversation,)).fetchone()
    return Usage(*json.loads(row[0])) if row else Usage()


def ids_with_prefix(db: Connection, prefix: str) -> list[str]:
    """Where no id starts so, those that hold it anywhere."""
    found = [row[0] for row in db.execute("SELECT id FROM runs WHERE instr(id, ?)", (prefix,))]
    return [run for run in found if run.startswith(prefix)] or found


def latest(
    db: Connection, checkout: str | None, root: str, paths: Sequence[str] | None = None, begun: bool = False
) -> str | None:
    """The latest run in a checkout, of one plan or of any. With `begun`, not one that was only queued.

    A checkout that was moved keeps its runs. A copy does not get the original's.
    """
    query = "SELECT id, repo, paths FROM runs WHERE checkout = ? AND length(start) >= ?"
    query += " ORDER BY parent NOT NULL, turn DESC"  # a boss, and not the child that it started last
    for run, repo, its_paths in db.execute(query, (checkout, begun)):
        here = root == repo or not os.path.exists(repo)
        if here and (paths is None or json.loads(its_paths) == list(paths)):
            return str(run)
    return None


def runs(db: Connection, closed: bool) -> list[RunStatus]:
    """Every run, newest first, without its steps. The closed ones are included only with `closed`."""
    query = f"{_RUNS} WHERE closed <= ? GROUP BY runs.id ORDER BY runs.turn DESC"
    return [_run(db, row) for row in db.execute(query, (closed,))]


def run(db: Connection, run_id: str) -> RunStatus:
    status = _run(db, db.execute(f"{_RUNS} WHERE runs.id = ?", (run_id,)).fetchone())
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
    run, state, reason, paths, repo, branch, workdir, _, then, unended, _, *rest = row[: len(_STATUS)]
    *tokens, cost, until, queued = row[len(_STATUS) :]
    live = bool(unended) and locks.is_held(live_lock(run))
    if unended and not live:
        # It may have ended in good order since `row` was read.
        if run_row(db, run)["ended_at"] is not None:
            return _run(db, db.execute(f"{_RUNS} WHERE runs.id = ?", (run,)).fetchone())
        state, reason, then = "interrupted", "its runner died", f"treadle resume {run}"
    if queued and not live:
        state, reason, then = "queued", None, "treadle queue list"
    usage, until = Usage._make([*tokens, cost and round(cost, 8)]), _maybe_utc(until) if live else None
    first = (run, state, reason, _plan_name(paths), repo, branch, workdir, usage, then, live, until)
    return RunStatus._make((*first, *rest, None, []))


@cache
def _plan_name(paths: str) -> str:
    return " ".join(json.loads(paths))


def _step(row: Row, attempts: list[Row], made: list[AgentCall], run: RunStatus) -> StepStatus:
    usage = Usage()
    for attempt in attempts:
        usage = usage.plus(_usage(attempt))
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
        usage=usage._replace(cost_usd=usage.cost_usd and round(usage.cost_usd, 8)),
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


def events(db: Connection, run: str | None, after: int = 0) -> list[Event]:
    """The events of one run, or of all, that are newer than the event `after`."""
    query = "SELECT id, time, run, step, type, severity, text FROM events WHERE id > :after"
    rows = db.execute(f"{query} {'AND run = :run' if run else ''} ORDER BY id", {"after": after, "run": run})
    return [Event(row[0], utc(row[1]), *row[2:]) for row in rows]
