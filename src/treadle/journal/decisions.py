"""People's answers to a run's questions, and what they mean for the run."""

import shlex
from collections.abc import Mapping
from sqlite3 import Connection, Row

from treadle.journal import queries
from treadle.journal.recorder import Recorder
from treadle.journal.records import Approval
from treadle.plan.errors import some


def open_questions(rows: Mapping[str, Row]) -> dict[str, Approval]:
    found = {
        name: queries.approval(row)
        for name, row in rows.items()
        if row["state"] in ("waiting", "passed", "pending")
    }
    return {name: asked for name, asked in found.items() if asked and asked.state == "needed"}


def git_in(workdir: str, repo: str) -> str:
    """How to start a git command that is meant for where a run works."""
    return "git" if workdir == repo else f"git -C {shlex.quote(workdir)}"


def decision_outcome(db: Connection, run: str) -> tuple[str, str, str] | None:
    """The run's state, reason and next command, where a rejection or an open question settles them."""
    rows, where = queries.step_rows(db, run), queries.run_row(db, run)
    for name, row in rows.items():
        if (asked := queries.approval(row)) and asked.state == "rejected":
            then = f"treadle resume {run} --redo {shlex.quote(name)}"
            if asked.commits:
                then = f"{git_in(where['workdir'], where['repo'])} revert {' '.join(asked.commits)} && {then}"
            return "failed", f"{name}: {row['reason']}", then
    questions = open_questions(rows)
    reasons = [
        f"{name}: edits to {some(asked.paths)} need approval"
        if asked.kind == "edits"
        else f"{name} needs approval"
        for name, asked in questions.items()
    ]
    return ("waiting", "; ".join(reasons), f"treadle approve {run}  # or: reject") if questions else None


def answer(journal: Recorder, step: str, asked: Approval, approved: bool, note: str | None) -> None:
    given = asked._replace(state="approved" if approved else "rejected", note=note)
    text = f"{given.state} by a person{f' ({note})' if note else ''}"
    if not approved:
        if asked.commits:
            text += f"; to undo it, revert {' '.join(commit[:10] for commit in asked.commits)}"
        journal.step(step, state="failed", reason=text)
        journal.reject_landing(step)
    elif asked.kind == "step":
        journal.step(step, reason=f"{text}; it lands on resume")
    journal.step(step, approval=given._asdict())
    journal.event(f"step.{given.state}", text, step, "info" if approved else "error")
