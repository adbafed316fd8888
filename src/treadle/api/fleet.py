"""All runs at a glance. Nothing here writes."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from treadle.api import StrPath
from treadle.api.find import repository
from treadle.journal import home, queries, statuses
from treadle.journal.database import connect
from treadle.journal.records import RunStatus, epoch
from treadle.plan.errors import Problem, Refused


class Member(NamedTuple):
    run: RunStatus
    #: `running`, `waiting`, `finished`, `stalled:…` or `dead:…`.
    liveness: str


def fleet(
    *,
    here: bool = False,
    kinds: tuple[str, ...] = (),
    pipeline: str | None = None,
    since: float | None = None,
    recent: float | None = None,
    repo: StrPath | None = None,
) -> list[Member]:
    """`kinds` are of liveness. It began `since` seconds ago at most, or was active `recent` seconds ago."""
    with connect() as db:
        runs = statuses.runs(db, closed=recent is not None)
    root = str(repository(repo)) if here or repo else None
    members = (
        Member(run, liveness(run))
        for run in runs
        if root in (None, run.repo)
        and pipeline in (None, run.pipeline, Path(run.plan).stem)
        and (since is None or _age(run.created_at) <= since)
        and (recent is None or _age(run.updated_at) <= recent)
    )
    return [member for member in members if not kinds or member.liveness.startswith(kinds)]


def liveness(run: RunStatus) -> str:
    match run.state:
        case "running":
            quiet = _quiet_seconds(run)
            # A boss is silent while its child works.
            stalled = quiet > _stall_seconds() and not _has_live_child(run.id)
            return f"stalled:silent for {quiet // 60:.0f}m" if stalled else "running"
        case "interrupted":
            import psutil

            return "dead:host-terminated" if epoch(run.updated_at) < psutil.boot_time() else "dead:crashed"
        case "blocked":
            return f"dead:bailed:{run.bail_class or 'other'}"
    return {"passed": "finished", "failed": "dead:exit 1", "stopped": "dead:exit 130"}.get(
        run.state, run.state
    )


def _quiet_seconds(run: RunStatus) -> float:
    logs = (path for path in home.run_folder(run.id).glob("*.*") if path.suffix in (".log", ".jsonl"))
    return time.time() - max([epoch(run.started_at), *(path.stat().st_mtime for path in logs)])


def _has_live_child(run: str) -> bool:
    with connect() as db:
        return queries.has_unended_child(db, run)


def _stall_seconds() -> float:
    try:
        return float(os.environ.get("BG_STALL_SECS") or 2700)
    except ValueError:
        raise Refused(Problem("it must be a number of seconds", file="BG_STALL_SECS")) from None


def _age(moment: str) -> float:
    return time.time() - epoch(moment)
