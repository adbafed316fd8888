"""The report, in a real browser."""

import html
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import night
from browser import chromium
from terminal import Terminal

#: The report allows no script, so a page around it does the looking.
PROBE = """<iframe src="{url}" style="width:{width}px;height:800px" onload="
    const page = this.contentDocument, root = page.documentElement;
    const colours = this.contentWindow.getComputedStyle(page.body);
    const seen = {{
        paper: colours.backgroundColor,
        overflows: root.scrollWidth > root.clientWidth,
        steps: page.querySelectorAll('.step').length,
        bars: [...page.querySelectorAll('.bar')].filter(bar => bar.offsetWidth > 0).length,
        boxes: page.querySelectorAll('.graph rect').length,
        wide: [...page.querySelectorAll('.graph')].some(box => box.scrollWidth > box.clientWidth),
        open: [...page.querySelectorAll('.step[open]')].map(step => step.innerText).join(),
        active: page.querySelectorAll('script, img, link, iframe').length,
    }};
    document.body.textContent = JSON.stringify(seen)"></iframe>"""
TABLES = "steps", "attempts"


def look(project, step="", width=1100, dark=False):
    url = Path(project.treadle("report").out.strip()).as_uri() + (step and f"#step-{step}")
    probe = project.outside / "probe.html"
    probe.write_text(PROBE.format(url=url, width=width))
    dom = chromium(probe.as_uri(), "--dump-dom", "--allow-file-access-from-files", dark=dark)
    return json.loads(html.unescape(re.search("<body>(.*?)</body>", dom, re.DOTALL)[1]))


def test_it_is_light_or_dark_fits_a_phone_and_a_link_opens_its_step(project):
    night.mixed(project)
    light, dark = look(project, "parse"), look(project, "broken", width=380, dark=True)
    assert (light["paper"], dark["paper"]) == ("rgb(247, 247, 245)", "rgb(16, 19, 23)")
    assert (light["steps"], light["boxes"], light["bars"]) == (5, 5, 7)
    assert "12 tests passed" in light["open"] and "+ok" in light["open"]
    assert "expected 3 got 4" in dark["open"]
    assert not light["overflows"] and not dark["overflows"]


def test_markup_is_text(project):
    night.nasty(project)
    project.run()
    seen = look(project, "odd")
    assert not seen["active"] and "</pre></style><script>alert(2)</script>" in seen["open"]


def test_a_long_line_of_steps_is_folded_to_fit(project):
    for number in range(1, 13):
        project.step(f"{number}-step-number-{number}")
    project.commit()
    project.run("--through", "1")
    seen = look(project, width=1200)
    assert seen["boxes"] == 12 and not seen["wide"]


def test_a_thousand_steps(project):
    """To run them all would take minutes, so the journal gets copies of one that ran."""
    project.step("1-s1", depends_on=[])
    project.step("1000-s1000", depends_on=["s1"], approve=True)
    project.commit()
    project.run(code=3)
    with closing(sqlite3.connect(project.state / "journal.db")) as db, db:
        db.row_factory = sqlite3.Row
        step, attempt = (dict(db.execute(f"SELECT * FROM {t} ORDER BY rowid").fetchone()) for t in TABLES)
        db.execute("UPDATE steps SET position = 1000 WHERE id = 's1000'")
        for n in range(2, 1000):
            needs = json.dumps([f"s{n - 25}"] if n > 25 else [])
            times = {key: attempt[key] + n * 10 for key in ("started_at", "ended_at")}
            rows = step | {"id": f"s{n}", "position": n, "needs": needs}, attempt | times | {"step": f"s{n}"}
            for table, row in zip(TABLES, rows, strict=True):
                db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", [*row.values()])
    seen = look(project, "s999")
    assert (seen["steps"], seen["boxes"], seen["bars"]) == (1000, 1000, 1000)
    assert "+s1" in seen["open"] and not seen["overflows"]
    text = project.treadle("report", "--markdown").out
    assert len(text) < 65_536 and "more steps" in text and "| `s1000`" in text
    terminal = Terminal(project)
    try:
        terminal.open("watch")
        terminal.shows("999 of 1000 passed", "… s1000")
    finally:
        terminal.close()
