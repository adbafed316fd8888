"""Runs and their events, as plain lines."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from treadle.journal.records import Approval, Event, Headline, RunStatus, StepStatus
from treadle.views import models
from treadle.views.text import MARKS, clock, counted, indented, length, spend, step_time, table

_REPORT_LABELS = {
    "category": "Failure category",
    "summary": "Failure summary",
    "feature_evidence": "Feature evidence",
    "blocking_checks": "Blocking checks",
    "evidence_report": "Evidence report",
    "next_action": "Next action",
}


def event_line(event: Event, *, with_run: bool = False) -> str:
    who = " ".join(filter(None, (event.run if with_run else None, event.step)))
    label = "warning: " if event.type == "warning" else ""
    return f"{clock(event.time)} {f'{who}: ' if who else ''}{label}{event.text}"


def step_cells(step: StepStatus, run: RunStatus) -> list[str]:
    """Its name, state, time and spend, and a word on where it stands."""
    notes = [step.proof or "", *(commit[:10] for commit in step.commits)]
    notes += [counted(len(step.attempts), "attempt")] if len(step.attempts) > 1 else []
    notes += models.credits(step)
    if control := step.agent_control:
        notes.append(f"iteration {control.iteration} of {control.max_iterations}")
        if at := control.progress:
            notes.append(f"at {at['cursor']}{' (stale)' * at['stale']}: {at['summary']}")
    notes += [f"steered {step.steer_count}x"] if step.steer_count else []
    notes += ["flaky"] if step.flaky else []
    notes += [f"approval {step.approval.state}"] if step.approval else []
    if step.state == "running":
        notes.append(step.activity or "")
    elif step.state in ("waiting", "skipped", "pending") or (step.state, step.proof) == ("passed", "claimed"):
        notes.append(step.reason or "")
    return [step.id, step.state, step_time(step, run), spend(step.usage), ", ".join(filter(None, notes))]


def tally(run: RunStatus) -> str:
    proofs = Counter(step.proof for step in run.steps if step.state == "passed")
    others = Counter(step.state for step in run.steps if step.state != "passed")
    kinds = ", ".join(f"{proofs[proof]} {proof}" for proof in ("checked", "edited-checks", "claimed"))
    parts = [f"{proofs.total()} of {counted(len(run.steps), 'step')} passed ({kinds})"]
    return ", ".join(parts + [f"{count} {state}" for state, count in others.items()])


def status(run: RunStatus) -> Iterator[str]:
    if run.state == "queued":
        yield f"Run {run.id} is queued: {run.plan} in {run.repo}"
    else:
        yield from story(run)
    yield f"Next: {run.next or f'treadle logs {run.id} --follow'}"


def story(run: RunStatus) -> Iterator[str]:
    """How far it has come, without what to type next."""
    yield f"{run.plan} in {run.workdir} ({run.branch or 'detached'})"
    yield from table([[MARKS[step.state], *step_cells(step, run)] for step in run.steps], "  ")
    for step in run.steps:
        if step.state in ("failed", "blocked") and step.failure_report is not None:
            yield from ["", *_failure(step, run)]
        elif step.approval and step.approval.state == "needed":
            yield from ["", *_question(step, step.approval, run)]
        elif step.proof == "edited-checks" and step.state == "passed":
            yield from ["", f"{step.id}: {step.reason}"]
        yield from (f"{step.id}: flaky: {check} passed only when run again" for check in step.flaky)
    yield ""
    yield f"Run {run.id} {'is ' if run.live else ''}{run.state}{f': {run.reason}' if run.reason else ''}"
    yield f"{tally(run)}; {length(run.elapsed_seconds)}; {spend(run.usage) or 'usage unavailable'}"
    yield from models.usage_lines(run)
    if not run.live and (cut := next((s for s in run.steps if s.state == "pending" and s.log), None)):
        yield f"Log: {cut.log}"


def totals(run: RunStatus) -> str:
    return "; ".join(filter(None, (tally(run), length(run.elapsed_seconds), spend(run.usage))))


def _question(step: StepStatus, asked: Approval, run: RunStatus) -> list[str]:
    diff = asked.diff.splitlines()
    more = [f"… and {len(diff) - 200} more lines: treadle diff {run.id} {step.id}"] if len(diff) > 200 else []
    return [f"{step.id} needs your decision: {step.reason}", *("  " + line for line in diff[:200] + more)]


def _failure(step: StepStatus, run: RunStatus) -> Iterator[str]:
    yield f"{step.id} {step.state}: {step.reason}"
    for check in step.failed_checks:
        yield from indented(check.check, "  ✗ ")
        yield from indented("\n".join(check.output.splitlines()[-20:]), "      ")
    failed = [check.check for check in step.failed_checks]
    for key, label in _REPORT_LABELS.items():
        value = (step.failure_report or {}).get(key)
        if not value or value == failed or str(value) in (step.reason or ""):
            continue
        if isinstance(value, list):
            yield from [f"  {label}:", *(f"    - {item}" for item in value)]
        else:
            yield from f"  {label}: {value}".replace("\n", "\n    ").splitlines()
    work = step.ref and f"treadle diff {run.id} {step.id} (kept under {step.ref})"
    places = {"Log": step.log, "Its worktree": step.workdir, "Its work": work}
    yield from (f"  {label}: {place}" for label, place in places.items() if place)


def run_list(runs: Sequence[Headline]) -> list[str]:
    if not runs:
        return ["No runs yet. Try: treadle demo"]
    now = time.time()
    rows = [
        [run, state, f"{length(now - started)} ago", plan, repo, spend(usage)]
        for run, state, plan, repo, started, usage in runs
    ]
    return table([["RUN", "STATE", "STARTED", "PLAN", "REPOSITORY", "USAGE"], *rows])
