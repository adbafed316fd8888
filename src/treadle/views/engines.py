"""The agents, and what each can do."""

from treadle.agents.traits import MEANINGS
from treadle.api.engines import Engine
from treadle.views.text import table

#: The capabilities in which the agents differ, with their headings.
COLUMNS = {
    "sandbox": "sandbox",
    "read_only": "read-only",
    "session_resume": "resume",
    "images": "images",
    "web_search": "search",
    "output_schema": "schema",
    "tokens": "tokens",
    "cost": "cost",
}


def listing(engines: list[Engine]) -> list[str]:
    rows = [["agent", "installed", *COLUMNS.values(), ""]]
    for one in engines:
        installed = ("yes" if one.path else "no") if one.program else ""
        marks = ["yes" if one.capabilities[name] else "-" for name in COLUMNS]
        rows.append([one.name, installed, *marks, "" if one.tried else "never run for real"])
    return [*table(rows), "", "For more on one: treadle engines describe NAME"]


def description(one: Engine) -> list[str]:
    facts = {
        "use": f"--agent {one.spelling}",
        "program": one.path or (one.program and f"{one.program}, which is not on PATH"),
        "install": one.install,
        "sign in": one.login,
        "options": ", ".join(one.options),
        "longest prompt": one.max_prompt and f"{one.max_prompt:,} characters",
        "note": not one.tried and "never run for real: written from its maker's documentation",
    }
    can = [["yes" if one.capabilities[name] else "no", name, meaning] for name, meaning in MEANINGS.items()]
    known = [[label, str(fact)] for label, fact in facts.items() if fact]
    return [one.name, *table(known, "  "), "", *table(can, "  ")]
