"""What in a run needs a person's eye, the most pressing first."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from treadle.journal.history import History, Judged
from treadle.journal.records import RunStatus, StepStatus
from treadle.plan.errors import some
from treadle.views.facts import is_command
from treadle.views.text import counted

_LEVELS = ("waiting", "failed", "blocked", "note")


class Concern(NamedTuple):
    level: Literal["waiting", "failed", "blocked", "note"]
    step: str | None
    #: It follows the step's name, if it is about one.
    headline: str
    detail: str | None
    command: str | None = None
    checks: Sequence[Judged] = ()
    diff: str = ""
    #: What its agent, or a boss, says to do about it.
    advice: str | None = None


def concerns(history: History) -> list[Concern]:
    run = history.run
    found = [concern for step in run.steps for concern in of_step(step, run)]
    stuck = tuple(f"{one.step}{end}" for one in found if one.level != "note" for end in ": ")
    if not run.live and run.state != "passed" and not (run.reason or "").startswith(stuck):
        headline = f"The run {'is' if run.state in ('waiting', 'queued') else 'has ended:'} {run.state}"
        found.append(
            Concern("failed" if run.state == "failed" else "waiting", None, headline, run.reason, run.next)
        )
    passed = (step for step in run.steps if step.state == "passed" and not is_command(step))
    if claimed := [step.id for step in passed if step.proof == "claimed"]:
        headline = f"{counted(len(claimed), 'step')} passed on the agent's word alone, with no checks"
        found.append(Concern("note", None, headline, some(claimed, 20)))
    told = {concern.detail for concern in found}
    warnings = dict.fromkeys(
        ": ".join(filter(None, (event.step, event.text.replace("\n  ", "; "))))
        for event in history.events
        if event.type == "warning" and event.text not in told
    )
    if warnings:
        command = f"treadle events {run.id} --type warning"
        found.append(Concern("note", None, counted(len(warnings), "warning"), some(warnings, 5), command))
    return sorted(found, key=lambda concern: _LEVELS.index(concern.level))


def of_step(step: StepStatus, run: RunStatus) -> Iterator[Concern]:
    words, asked = f"{run.id} {shlex.quote(step.id)}", step.approval
    if asked and is_asking(step):
        headline = "waits for approval" if asked.kind == "step" else "needs its edited checks approved"
        detail = f"It changes {some(asked.paths) or 'nothing'}" if asked.kind == "step" else step.reason
        yield Concern("waiting", step.id, headline, detail, f"treadle approve {words}", diff=asked.diff)
    elif step.state == "failed" or step.state == "blocked":
        checks = [Judged(check.check, False, check.output) for check in step.failed_checks]
        headline = "failed" if step.state == "failed" else "is blocked"
        advice, logs = (step.failure_report or {}).get("next_action"), f"treadle logs {words}"
        yield Concern(step.state, step.id, headline, step.reason, logs, checks, advice=advice)
    elif step.state == "waiting" and run.live:
        yield Concern("waiting", step.id, "is waiting", step.reason)
    elif step.proof == "edited-checks":
        yield Concern("note", step.id, "passed with edited checks", step.reason, f"treadle diff {words}")
    for check in step.flaky:
        yield Concern("note", step.id, "has a flaky check", f"flaky: {check} passed only when run again")


def is_asking(step: StepStatus) -> bool:
    return bool(step.approval and step.approval.state == "needed") and step.state not in ("running", "failed")
