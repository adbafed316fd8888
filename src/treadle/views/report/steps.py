"""A step's part of the report: its proof, attempts, checks, diff and log."""

from collections import Counter

from treadle.api.history import log_end
from treadle.journal.history import Judged, StepHistory
from treadle.journal.records import RunStatus, StepStatus
from treadle.views import facts
from treadle.views.report.html import Child, Html, anchor, link, tag
from treadle.views.text import MARKS, counted, diff_lines, step_time


def section(step: StepStatus, past: StepHistory, run: RunStatus, patch: str, log_size: int) -> Html:
    kinds = Counter(kind for kind, _ in diff_lines(patch))
    sizes = [tag("span.plus", f"+{kinds['added']}"), " ", tag("span.minus", f"−{kinds['removed']}")]
    verdict, tone = facts.verdict(step, past)
    summary = tag(
        "summary",
        tag("span.mark", MARKS[step.state]),
        tag("span.name", tag("b", step.id), " ", facts.title(step)),
        tag("span", tag(f"span.pill.{tone}", verdict)),
        tag("span.figure", sizes if patch.endswith("\n") else None),  # one that was cut ends in a note
        tag("span.figure", counted(len(past.stints), "attempt") if len(past.stints) > 1 else None),
        tag("span.figure", step_time(step, run)),
    )
    known: dict[str, Child] = {
        "State": ": ".join(filter(None, (step.state, step.reason))),
        **facts.facts(step),
        "Needs": [[link(need), " "] for need in past.needs or ()],
    }
    attempts = [
        tag("tr", (tag("td", cell) for cell in (str(one.number), *facts.attempt(step, one))))
        for one in past.stints
    ]
    log = log_end(step, log_size)
    parts: dict[str, Child] = {
        "Attempts": attempts and tag("table", attempts),
        "Checks": [check(one) for one in past.checks],
        "The agent's answer": tag("pre", past.answer) if past.answer and not facts.is_command(step) else None,
        "Diff": patch and diff(patch),
    }
    shown = "" if facts.is_command(step) else None  # its log is its output
    body = tag(
        "div.body",
        tag("dl", ([tag("dt", name), tag("dd", fact)] for name, fact in known.items() if fact)),
        ([tag("h3", name), part] for name, part in parts.items() if part),
        log and tag("details.log", tag("summary", "The end of its log"), tag("pre", log), open=shown),
        id=anchor(step.id),  # a link to what is inside a closed <details> opens it
    )
    return tag(f"details.step.{step.state}", summary, body)


def check(one: Judged) -> Html:
    state = "passed" if one.passed else "failed"
    title = tag("p", tag("span.mark", MARKS[state]), " ", tag("code", one.check))
    return tag(f"div.check.{state}", title, one.output and tag("pre", one.output))


def diff(patch: str) -> Html:
    return tag("pre.diff", (tag(f"span.{kind}", line, "\n") for kind, line in diff_lines(patch)))
