"""The lines at the top of the screens, and those of their lists."""

from collections import Counter
from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.text import Text

from treadle.journal.history import History
from treadle.journal.records import RunStatus
from treadle.views import facts
from treadle.views.attention import is_asking
from treadle.views.text import COLOURS, MARKS, PROOFS, length, one_line, span, spend, step_time, whereabouts
from treadle.views.timeline import timeline

#: A column's width, and its cell's text and style.
Cell = tuple[int, str, str]


def colour(state: str) -> str:
    return COLOURS.get(state, "dim")


def _row(*cells: Cell) -> Text:
    """A column of no width is left out."""
    parts = []
    for width, text, style in cells:
        if width > 0:
            parts.append(Text(one_line(text), style))
            parts[-1].truncate(width, overflow="ellipsis", pad=True)
    return Text("  ").join(parts)


def _widest(texts: Sequence[str], most: int) -> int:
    return min(most, max(map(cell_len, texts), default=0))


def heading(run: RunStatus, width: int) -> Text:
    first = Text.assemble(
        (f" {run.state} ", f"bold reverse {COLOURS.get(run.state, '')}"),
        (f" {one_line(run.plan)}", "bold"),
        (f"  {one_line(whereabouts(run))}", "dim"),
    )
    totals = " · ".join(filter(None, (length(run.elapsed_seconds), spend(run.usage))))
    first.truncate(max(1, width - len(totals) - 2), overflow="ellipsis", pad=True)
    order = ["passed", "failed", "blocked", "waiting", "running", "skipped", "pending"]
    states = sorted((step.state for step in run.steps), key=order.index)
    shares = [states[at * len(states) // width] for at in range(width)] if states else []
    bar = Text.assemble(*(("━" if state in COLOURS else "─", colour(state)) for state in shares))
    lines = [first + Text(f"  {totals}"), bar, _counts(run, order)]
    if not run.live and run.next:
        lines.append(Text.assemble(("Next: ", "dim"), one_line(run.next)))
    return Text("\n").join(lines)


def _counts(run: RunStatus, order: list[str]) -> Text:
    states = Counter(step.state for step in run.steps)
    proofs = Counter(step.proof for step in run.steps if step.state == "passed")
    kinds = ", ".join(f"{proofs[proof]} {proof}" for proof in PROOFS if proofs[proof])
    passed = Text(f"{states.pop('passed', 0)} of {len(run.steps)} passed{f' ({kinds})' * bool(kinds)}")
    others = sorted(states, key=order.index)
    return Text(" · ").join([passed, *(Text(f"{states[state]} {state}", colour(state)) for state in others)])


def step_rows(history: History, width: int) -> Callable[[int], Text]:
    run = history.run
    names = _widest([step.id for step in run.steps], max(12, width // 3))
    lanes = _widest([stint.place for stint in history.stints], 16)
    spends = _widest([spend(step.usage) for step in run.steps], 24) * (width >= 110)
    titles = _widest([facts.title(step) for step in run.steps], width // 4) * (width >= 110)
    notes = width - names - sum(size + 2 for size in (titles, lanes, spends, 7) if size) - 5

    def row(at: int) -> Text:
        step = run.steps[at]
        stints, style = history.steps[step.id].stints, colour(step.state)
        note = step.activity if step.state == "running" else step.reason
        note, tone = note or step.state, style
        if is_asking(step):
            note, tone = "needs your approval", "bold yellow"
        elif step.state == "passed":
            note, like = facts.verdict(step, history.steps[step.id])
            tone = "green" if like in ("checked", "passed") else "yellow"
        if len(stints) > 1:
            last = f"attempt {len(stints)}: {note}"
            note = last if step.state == "running" else f"{note}, {len(stints)} attempts"
        cells = _row(
            (names, step.id, "" if step.state in COLOURS else "dim"),
            (titles, facts.title(step), "dim"),
            (notes, note, tone),
            (spends, spend(step.usage), "dim"),
            (lanes, stints[-1].place if stints else "", "dim"),
        )
        return Text.assemble((f"{MARKS[step.state]} ", style), cells, (f"{step_time(step, run):>9}", "dim"))

    return row


def lanes(history: History, width: int) -> list[Text]:
    """Each lane's attempts, from the run's start until now."""
    lines, room = [], max(1, width - 9)
    for name, bars in timeline(history.stints).rows:
        line, drawn = Text.assemble((f"{name:<9}", "dim")), 0
        for stint, start, end in bars:
            first = max(drawn, min(round(start * room), room - 1))
            if (size := max(round(end * room) - first, int(first == round(start * room)))) > 0:
                label = Text(f"▏{one_line(stint.step)}", f"reverse {colour(stint.state)}")
                label.truncate(size, overflow="crop", pad=True)
                line += Text(" " * (first - drawn)) + label
                drawn = first + size
        lines.append(line)
    return lines


def run_rows(runs: Sequence[RunStatus], width: int) -> Callable[[int], Text]:
    plans = _widest([run.plan for run in runs], width // 3)
    spends = _widest([spend(run.usage) for run in runs], 24) * (width >= 100)
    ids = _widest([run.id for run in runs], 20)
    places = width - plans - ids - spends - 2 * bool(spends) - 32

    def row(at: int) -> Text:
        run = runs[at]
        place = run.repo if len(run.repo) <= places else f"…{run.repo[1 - places :]}"
        return _row(
            (ids, run.id, "bold"),
            (11, run.state, colour(run.state)),
            (plans, run.plan, ""),
            (places, place, "dim"),
            (spends, spend(run.usage), "dim"),
            (11, f"{span(run.started_at, None)} ago", "dim"),
        )

    return row
