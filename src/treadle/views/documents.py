"""The JSON that `--json` prints."""

from collections.abc import Iterable
from typing import Any

from treadle.journal.records import RunStatus, plain
from treadle.plan.errors import Problem


def run_list(runs: Iterable[RunStatus]) -> list[dict[str, Any]]:
    return [{**dict(zip(run._fields[:-1], run, strict=False)), "usage": run.usage._asdict()} for run in runs]


def error(code: str, message: str, problems: Iterable[Problem] = ()) -> dict[str, Any]:
    return {"error": {"code": code, "message": message, "problems": plain(list(problems))}}
