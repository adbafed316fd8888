"""A run in GitHub's Markdown, for a pull request or a CI summary."""

import re

from treadle.journal.history import History
from treadle.journal.records import RunStatus, StepStatus
from treadle.views import facts, graph
from treadle.views.attention import Concern, concerns
from treadle.views.runs import totals
from treadle.views.text import MARKS, counted, inert, one_line, spend, step_time

#: In characters. A pull request's body can have 65,536.
_TABLE_SIZE, _CONCERNS_SIZE = 36_000, 18_000
_GRAPH_STEPS = 40
_QUIET = ("passed", "pending", "skipped")
#: A word that is no markup, link, mention, issue number or emoji.
_HARMLESS = re.compile(r"""(?i)(?!.*(?:www\.|gh-))["'(-]*[^\W_]+(?:[-_/.,'][^\W_]+)*["')%]*[.,:;?]?""")


def steps_table(run: RunStatus) -> str:
    """The steps and their proofs. Where not all fit, those that passed as `checked` are left out first."""
    rows = {step.id: _row(step, run) for step in run.steps}
    pressing = sorted(
        run.steps,
        key=lambda step: (step.proof == "checked", step.proof != "edited-checks" and step.state in _QUIET),
    )
    shown = {step.id for step in pressing[: _fitting([rows[step.id] for step in pressing], _TABLE_SIZE)]}
    lines = ["| Step | State | Proof | Commits | Attempts | Time | Usage |", "|---|---|---|---|--:|--:|--:|"]
    lines += [row for step, row in rows.items() if step in shown]
    if more := len(rows) - len(shown):
        lines += ["", f"… and {counted(more, 'more step')}: `treadle status {run.id}`"]
    return "\n".join([f"{totals(run)}.", "", *lines, ""])


def report(history: History) -> str:
    run = history.run
    parts = [f"## {_code(run.plan)}: {run.state}"]
    if found := [_concern(concern) for concern in concerns(history)]:
        count = _fitting(found, _CONCERNS_SIZE)
        parts += ["### Needs your eye", *found[:count]]
        parts += [f"… and {len(found) - count} more."] if count < len(found) else []
    parts += ["### Steps", steps_table(run).rstrip()]
    needs = {name: step.needs for name, step in history.steps.items()}
    if len(needs) <= _GRAPH_STEPS and not graph.is_a_line(needs):
        parts.append(f"```mermaid\n{graph.mermaid(needs)}\n```")
    parts.append(f"treadle run `{run.id}`" + (f" on {_code(run.branch)}" if run.branch else ""))
    return "\n\n".join(parts) + "\n"


def _row(step: StepStatus, run: RunStatus) -> str:
    is_weak = step.proof not in (None, "checked") and not facts.is_command(step)
    workers = ", ".join(dict.fromkeys(_code(call.worker) for call in step.calls if call.worker))
    cells = [
        f"{_code(step.id)} {_text(facts.title(step), 120)}".rstrip(),
        f"{MARKS[step.state]} {step.state}" + (f" on {workers}" if workers else ""),
        f"**{step.proof}**" if is_weak else step.proof or "",
        " ".join(commit[:10] for commit in step.commits[:5]) + " …" * (len(step.commits) > 5),
        str(len(step.attempts) or ""),
        step_time(step, run),
        spend(step.usage),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _concern(concern: Concern) -> str:
    title = f"{_code(concern.step)} {concern.headline}" if concern.step else concern.headline
    parts = [f"**{title}.** {_text(concern.detail or '', 600)}".rstrip()]
    for check in concern.checks[:3]:
        parts.append(_block("\n".join([f"✗ {check.check[:400]}", *check.output.splitlines()[-10:]])))
    parts += [_block(concern.advice[:1000])] if concern.advice else []
    return "\n\n".join(parts + ([f"Next: {_code(concern.command)}"] if concern.command else []))


def _fitting(parts: list[str], size: int) -> int:
    for count, part in enumerate(parts):
        if (size := size - len(part) - 2) < 0:
            return count
    return len(parts)


def _text(text: str, size: int) -> str:
    """A backslash would not keep GitHub from acting on `@name` or `closes #1`, but a code span does."""
    words = (one_line(text)[:size] + "…" * (len(text) > size)).split()
    return " ".join(word if _HARMLESS.fullmatch(word) else _code(word) for word in words)


def _code(text: str) -> str:
    text = one_line(text)
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"


def _block(text: str) -> str:
    fence = _fence(text := inert(text), 3)
    return f"{fence}text\n{text}\n{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
