"""The JSON that `--json` prints."""

from collections.abc import Iterable
from typing import Any

from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem


def plain(value: Any) -> Any:
    """Records as dictionaries, all the way down."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {name: plain(item) for name, item in zip(value._fields, value, strict=True)}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def run_list(runs: Iterable[RunStatus]) -> list[dict[str, Any]]:
    return [{**dict(zip(run._fields[:-1], run, strict=False)), "usage": run.usage._asdict()} for run in runs]


def error(code: str, message: str, problems: Iterable[Problem] = ()) -> dict[str, Any]:
    return {"error": {"code": code, "message": message, "problems": plain(list(problems))}}
