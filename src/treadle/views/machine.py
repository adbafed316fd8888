"""The lines of `doctor`, `setup` and `defaults`."""

import json
import re

from treadle.api.defaults import BUILT_IN, Setting
from treadle.api.doctor import Diagnosis
from treadle.api.setup import Mutation
from treadle.views.text import indented, table

_MARKS = {"pass": "✓", "warn": "!", "fail": "✗", "skip": "-"}
_ACTIONS = {"make_folder": "make the folder", "back_up": "move your config file to", "write": "write"}


def diagnosis(found: Diagnosis) -> list[str]:
    rows = []
    for check in found.checks:
        first, *more = check.summary.splitlines() or [""]
        remedies = (check.remediation or "").splitlines()
        if check.status == "skip" and remedies:
            first, remedies = f"{first} ({remedies[0]})", []
        rows.append([f"{_MARKS[check.status]} {check.id}", first])
        rows += [["", line] for line in (*more, *(f"→ {remedy}" for remedy in remedies))]
    failed = ", ".join(check.id for check in found.checks if check.status == "fail")
    return [*table(rows), "", "Ready." if found.ok else f"Not ready: {failed}."]


def mutations(todo: list[Mutation]) -> list[str]:
    return [
        line
        for one in todo
        for line in (f"  {_ACTIONS[one.action]} {one.path}", *indented(one.content or ""))
    ]


def settings(found: list[Setting]) -> list[str]:
    """Grouped by source, with what is built in last."""
    lines = []
    for source in sorted({_file(one) for one in found}, key=lambda source: (source == BUILT_IN, source)):
        lines += ["", source, *(f"  {one.key}: {_shown(one.value)}" for one in found if _file(one) == source)]
    return lines[1:]


def _file(setting: Setting) -> str:
    return re.sub(r":\d+$", "", setting.source)


def _shown(value: object) -> str:
    if isinstance(value, str) and "\n" not in value:
        return value
    return "-" if value is None else json.dumps(value, ensure_ascii=False)
