"""The report, in a real browser."""

import html
import json
import re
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
        open: [...page.querySelectorAll('.step[open]')].map(step => step.innerText).join(),
        active: page.querySelectorAll('script, img, link, iframe').length,
    }};
    document.body.textContent = JSON.stringify(seen)"></iframe>"""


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


def test_a_thousand_steps(project):
    for number in range(1, 1001):
        needs = [f"s{number - 25}"] if number > 25 else []
        project.step(f"{number}-s{number}", depends_on=needs, approve=number == 1000)
    project.commit()
    runner = project.launch()
    runner.communicate(timeout=1200)
    assert runner.returncode == 3
    seen = look(project, "s999")
    assert (seen["steps"], seen["boxes"], seen["bars"]) == (1000, 1000, 1000)
    assert "+s999" in seen["open"] and not seen["overflows"]
    text = project.treadle("report", "--markdown").out
    assert len(text) < 65_536 and "more steps" in text and "| `s1000`" in text
    terminal = Terminal(project)
    try:
        terminal.open("watch")
        terminal.shows("999 of 1000 passed", "… s1000")
    finally:
        terminal.close()
