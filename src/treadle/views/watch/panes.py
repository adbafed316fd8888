"""What each tab shows of the chosen step. These may read files and ask git, so they run in a thread."""

import os
from collections.abc import Callable
from functools import lru_cache

from rich.text import Text

from treadle.api.diff import diff as read_diff
from treadle.api.history import log_end
from treadle.journal.history import History
from treadle.journal.records import StepStatus
from treadle.plan.errors import TreadleError
from treadle.process.secrets import Secrets
from treadle.views import facts
from treadle.views.attention import is_asking, of_step
from treadle.views.text import MARKS, clock, diff_lines, inert
from treadle.views.watch.rows import colour

_LOG_SIZE, _DIFF_SIZE = 32_000, 200_000
_DIFF_STYLES = {"file": "bold underline", "meta": "dim", "hunk": "cyan", "added": "green", "removed": "red"}
_LOG_STYLES = {
    "=== ": "bold",
    "--- passed": "green",
    "--- failed": "red",
    "--- ": "cyan",
    "[treadle": "yellow",
}


def _lines(text: str, style: str = "", indent: str = "") -> list[Text]:
    return [Text.assemble((indent + line, style)) for line in inert(text).expandtabs(4).split("\n")]


def activity(history: History, step: StepStatus) -> list[Text]:
    log = Secrets(os.environ).mask(log_end(step, _LOG_SIZE)).rstrip("\n")
    found = []
    for line in log.split("\n") if log else ():
        found += _lines(line, next((s for start, s in _LOG_STYLES.items() if line.startswith(start)), ""))
    return found or _lines("Nothing yet.", "dim")


def checks(history: History, step: StepStatus) -> list[Text]:
    found = []
    for check in history.steps[step.id].checks:
        state = "passed" if check.passed else "failed"
        found += _lines(f"{MARKS[state]} {check.check}", f"bold {colour(state)}")
        found += _lines(check.output, indent="  ") if check.output else []
    has_none = step.proof == "claimed" or facts.is_command(step)
    return found or _lines("It has no checks." if has_none else "None has run yet.", "dim")


def diff(history: History, step: StepStatus) -> list[Text]:
    asked = step.approval.diff if step.approval and is_asking(step) else ""
    return _diff(history.run.id, step.id, asked, (step.state, *step.commits, *step.attempts))


@lru_cache(maxsize=8)
def _diff(run: str, step: str, asked: str, _version: object) -> list[Text]:
    try:
        patch = asked or read_diff(run, step)
    except TreadleError as error:
        return _lines(str(error), "red")
    if not patch:
        return _lines("No changes. An attempt's are shown once it has ended.", "dim")
    found = _lines("What you would approve:", "yellow") * bool(asked)
    for kind, line in diff_lines(patch[:_DIFF_SIZE]):
        found += _lines(line, _DIFF_STYLES.get(kind, ""))
    return found + _lines("[cut here; treadle diff has it all]", "yellow") * (len(patch) > _DIFF_SIZE)


def details(history: History, step: StepStatus) -> list[Text]:
    past, found = history.steps[step.id], _lines(step.title, "bold")
    for concern in of_step(step, history.run):
        found += _lines(f"It {concern.headline}. {concern.detail or ''}", colour(concern.level))
        found += _lines(concern.advice) if concern.advice else []
    known = [*facts.facts(step).items(), ("Needs", ", ".join(past.needs or ()))]
    known += [(f"Attempt {s.number}", ", ".join(filter(None, facts.attempt(step, s)))) for s in past.stints]
    known += [(clock(event.time), event.text) for event in past.events]
    for label, fact in known:
        for at, line in enumerate(_lines(fact) if fact else ()):
            found.append(Text.assemble((f"{'' if at else label:<11}", "dim"), line))
    return found


PANES: dict[str, Callable[[History, StepStatus], list[Text]]] = {
    "Activity": activity,
    "Checks": checks,
    "Diff": diff,
    "Details": details,
}
