"""The whole page."""

from collections import Counter
from importlib.resources import files

from treadle import __version__
from treadle.api import StrPath
from treadle.api.diff import step_diffs
from treadle.journal.history import History
from treadle.journal.records import RunStatus
from treadle.views.attention import Concern, concerns
from treadle.views.report import charts, steps
from treadle.views.report.html import Child, Html, link, tag
from treadle.views.text import PROOFS, length, whereabouts

#: In characters: for all the diffs, and the most for one. Logs get a quarter as much.
_DIFFS, _DIFF = 8_000_000, 200_000
#: Beyond so many concerns, their evidence is only under their steps.
_IN_FULL = 10
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def page(history: History, repo: StrPath | None = None) -> str:
    run, found = history.run, concerns(history)
    size = min(_DIFF, _DIFFS // max(1, sum(bool(step.attempts) for step in run.steps)))
    patches = step_diffs(run.id, size, repo)
    rows = (
        steps.section(step, history.steps[step.id], run, patches.get(step.id, ""), size // 4)
        for step in run.steps
    )
    calm = "Nothing so far." if run.live else "Nothing. The run has passed."
    sections: dict[str, Child] = {
        "Needs your eye": [_concern(one, at < _IN_FULL) for at, one in enumerate(found)]
        or tag("div.card.concern.passed", calm),
        "Timeline": charts.lanes(history) if history.stints else None,
        "Dependencies": charts.dependencies(history) if len(run.steps) > 1 else None,
        "Steps": tag("div.card.steps", rows),
    }
    style = Html(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", f"{run.plan}: {run.state}"), tag("style", style))
    body = tag(
        "body",
        _header(run),
        tag("main", (tag("section", tag("h2", name), part) for name, part in sections.items() if part)),
        tag("footer", f"treadle {__version__} · the run as it stood at {_moment(run.updated_at)}"),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _header(run: RunStatus) -> Html:
    passed = Counter(step.proof for step in run.steps if step.state == "passed")
    tokens, cost = run.usage.tokens, run.usage.cost_usd
    figures = {
        "steps passed": f"{passed.total():,} of {len(run.steps):,}",
        **{str(proof): f"{passed[proof]:,}" for proof in PROOFS},
        "time": length(run.elapsed_seconds),
        "tokens": None if tokens is None else f"{tokens:,}",
        "cost": None if cost is None else f"${cost:.2f}",
    }
    shares = Counter(step.state for step in run.steps)
    where = f"Run {whereabouts(run)} · started {_moment(run.created_at)}"
    return tag(
        "header",
        tag("h1", run.plan, " ", tag(f"span.pill.{run.state}", run.state)),
        tag("p", where, run.next and [" · next: ", tag("code", run.next)]),
        tag("div.figures", (tag("div", tag("b", v), name) for name, v in figures.items() if v)),
        tag("div.shares", (tag(f"i.{s}", title=f"{n} {s}", style=f"flex:{n}") for s, n in shares.items())),
    )


def _concern(concern: Concern, in_full: bool) -> Html:
    asked = concern.diff and tag(
        "details", tag("summary", "What you would approve"), steps.diff(concern.diff)
    )
    return tag(
        f"div.card.concern.{concern.level}",
        concern.command and tag("code.command", concern.command),
        tag("b", concern.step and [link(concern.step), " "], concern.headline),
        concern.detail and tag("p", concern.detail),
        concern.advice and tag("pre", concern.advice),
        [map(steps.check, concern.checks), asked] if in_full else None,
    )


def _moment(utc: str) -> str:
    return f"{utc[:10]} {utc[11:16]} UTC"
