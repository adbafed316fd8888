"""A step's part of the report: its proof, attempts, checks, diff and log."""

from collections import Counter

from treadle.api.history import log_end
from treadle.journal.history import Judged, StepHistory, Stint
from treadle.journal.records import RunStatus, StepStatus
from treadle.plan.usage import Usage
from treadle.views.report.html import Child, Html, anchor, link, tag
from treadle.views.text import MARKS, PROOFS, counted, diff_lines, length, spend, step_time


def section(step: StepStatus, past: StepHistory, run: RunStatus, patch: str, log_size: int) -> Html:
    kinds = Counter(kind for kind, _ in diff_lines(patch))
    sizes = [tag("span.plus", f"+{kinds['added']}"), " ", tag("span.minus", f"−{kinds['removed']}")]
    summary = tag(
        "summary",
        tag("span.mark", MARKS[step.state]),
        tag("span.name", tag("b", step.id), " ", step.title if step.title != step.id else None),
        tag("span", tag(f"span.pill.{step.proof or step.state}", step.proof or step.state)),
        tag("span.figure", sizes if patch.endswith("\n") else None),  # one that was cut ends in a note
        tag("span.figure", counted(len(past.stints), "attempt") if len(past.stints) > 1 else None),
        tag("span.figure", step_time(step, run)),
    )
    facts: dict[str, Child] = {
        "State": ": ".join(filter(None, (step.state, step.reason))),
        "Proof": step.proof and f"{step.proof}: {PROOFS[step.proof]}",
        "Approval": step.approval and ": ".join(filter(None, (step.approval.state, step.approval.note))),
        "Needs": [[link(need), " "] for need in past.needs or ()],
        "Agent": ", ".join(filter(None, (step.agent, step.model))),
        "Usage": _usage(step.usage) if past.stints else None,
        "Commits": [[tag("code", commit[:10]), " "] for commit in step.commits],
        "Kept under": tag("code", step.ref) if step.ref and step.state != "passed" else None,
    }
    log = log_end(step, log_size)
    parts: dict[str, Child] = {
        "Attempts": tag("table", map(_attempt, past.stints)) if past.stints else None,
        "Checks": [check(one) for one in past.checks],
        "The agent's answer": past.answer and tag("pre", past.answer),
        "Diff": patch and diff(patch),
    }
    body = tag(
        "div.body",
        tag("dl", ([tag("dt", name), tag("dd", fact)] for name, fact in facts.items() if fact)),
        ([tag("h3", name), part] for name, part in parts.items() if part),
        log and tag("details.log", tag("summary", "The end of its log"), tag("pre", log)),
        id=anchor(step.id),  # a link to what is inside a closed <details> opens it
    )
    return tag(f"details.step.{step.state}", summary, body)


def check(one: Judged) -> Html:
    state = "passed" if one.passed else "failed"
    title = tag("p", tag("span.mark", MARKS[state]), " ", tag("code", one.check))
    return tag(f"div.check.{state}", title, one.output and tag("pre", one.output))


def diff(patch: str) -> Html:
    return tag("pre.diff", (tag(f"span.{kind}", line, "\n") for kind, line in diff_lines(patch)))


def _attempt(stint: Stint) -> Html:
    outcome = tag(f"span.mark.{stint.state}", stint.state), stint.failure and f": {stint.failure}"
    lane = f"lane {stint.lane}" if stint.lane else ""
    cells = str(stint.number), stint.kind, outcome, lane, length(stint.end - stint.start), spend(stint.usage)
    return tag("tr", (tag("td", cell) for cell in cells))


def _usage(usage: Usage) -> str:
    counts = zip(usage, ("in", "of those cached", "out", "reasoning"), strict=False)
    split = ", ".join(f"{count:,} {name}" for count, name in counts if count)
    return spend(usage) + (f" ({split})" if split else "") or "not reported"
