"""`report` and `plan --graph`."""

import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import night
import pytest
from markdown_it import MarkdownIt

from treadle.journal.history import Stint
from treadle.plan.usage import Usage
from treadle.views.graph import layout, mermaid
from treadle.views.text import diff_lines
from treadle.views.timeline import timeline


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def test_a_report_opens_with_what_needs_a_person_and_then_has_everything(project):
    run = night.mixed(project)
    html = Path(project.treadle("report").out.strip()).read_text()
    assert project.dirt == []
    assert re.findall("<h2>(.*?)<", html) == ["Needs your eye", "Timeline", "Dependencies", "Steps"]
    top = Parsed(html[html.index("<main>") : html.index("<h2>Timeline")]).text
    wanted = [
        "deploy waits for approval",
        "broken failed",
        "expected 3 got 4",
        "1 step passed on the agent's",
    ]
    assert [top.index(text) for text in wanted] == sorted(top.index(text) for text in wanted)
    page = Parsed(html)
    for text in ("lane 1", "lane 2", "12 tests passed", "+ok", run["steps"][0]["commits"][0][:10]):
        assert text in page.text
    bars = [title for title in page.values("title") if title.startswith("parse: ")]
    assert [bar.rpartition(",")[0] for bar in bars] == [
        "parse: attempt 1 (run), failed (checks)",
        "parse: attempt 2 (repair), passed",
    ]
    assert sum(tag == "path" for tag, _ in page.tags) == 4
    assert set(page.values("href")) == {f"#{name}" for name in page.values("id")}
    assert not page.values("src") and "url(" not in html

    text = project.treadle("report", "--markdown").out
    assert re.search(r"\| `parse`.* \| ✓ passed \| checked \| \w{10} \| 2 \|", text)
    assert "**claimed**" in text and "s1 --> s2" in text and str(project.outside) not in text
    written = project.treadle("report", "-o", "../out/é.md", "--json").json
    assert written["format"] == "markdown" and Path(written["path"]).read_text() == text

    shutil.rmtree(project.root / ".git")
    assert "no diff: the checkout of run" in project.treadle("report", run["id"], "-o", "-").out


def test_markup_stays_text_and_secrets_stay_in(project):
    night.nasty(project, verify='cat "$OUT/nasty"; echo $MY_TOKEN; false # <u>|')
    project.run(code=1, MY_TOKEN="correct-horse-battery")
    html, text = (project.treadle("report", *flags).out for flags in (["-o", "-"], ["--markdown"]))
    rendered = MarkdownIt("gfm-like").render(text)
    for page in (html, rendered):
        assert not {"img", "script", "u"} & {tag for tag, _ in Parsed(page).tags}
        assert "<img src=x onerror=alert(1)> [bold red]x[/] [/nope] **b** | @octocat" in Parsed(page).text
        assert "\x1b" not in page and "correct-horse" not in page and "[masked:MY_TOKEN]" in page
    assert "<b>[i]é.txt" in Parsed(html).text and "+caf\\udce9" in html
    assert rendered.count("<td") == 7
    assert not re.search("@octocat|#1", re.sub(r"(?s)<code.*?</code>", "", rendered))


def test_an_edited_check_is_shown_with_the_edit(project):
    project.write("tests/test_it.sh", "false\n")
    project.step("10-a", "echo true > tests/test_it.sh", verify="sh tests/test_it.sh")
    project.commit()
    project.run(code=3)
    top = Parsed(project.treadle("report", "-o", "-").out.partition("<h2>Timeline")[0]).text
    assert "a needs its edited checks approved" in top and "The run is waiting" not in top
    assert re.search(r"would approve.*tests/test_it.sh\n.*\n-false\n\+true", top)


def test_a_diffs_lines_are_told_apart_however_they_look():
    patch = (
        "--- a/x\n+++ /dev/null\n@@ -1,2 +0,0 @@\n--- sql\n-b\n--- a/y\n+++ b/y\n@@ -1 +1,2 @@\n a\n+++ c\n"
    )
    found = list(diff_lines(patch))
    assert " ".join(kind for kind, _ in found) == "file hunk removed removed file hunk same added"
    assert [line for kind, line in found if kind == "file"] == ["x (deleted)", "y"]


def test_with_no_run_there_is_no_report(project):
    assert "there is no run in this repository" in project.treadle("report", code=2).err


def test_a_plans_graph_tells_need_from_order(project):
    project.step("10-end")
    project.step("20-b")
    project.step("30-c", depends_on=["end"])
    lines = ["flowchart LR", 's1["end"]', 's2["b"]', 's3["c"]', "s1 -.-> s2", "s1 --> s3"]
    assert project.treadle("plan", "plan", "--graph").out == "\n    ".join(lines) + "\n"
    assert project.treadle("plan", "plan", "--graph", "--json").json["graph"].startswith("flowchart")


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("review/2/fix", "review/2/fix"),
        ('a"]<b>', "a#34;#93;#60;b#62;"),
        ("_é_ #1;", "#95;é#95;#32;#35;1#59;"),
    ],
)
def test_a_mermaid_label_is_text(name, label):
    assert mermaid({name: None}).endswith(f's1["{label}"]')


def test_a_step_is_drawn_right_of_what_it_needs_and_never_on_another():
    places = layout({"a": [], "b": [], "c": ["a"], "d": ["a", "gone"], "e": ["b", "d"], "f": None})
    assert [column for column, _ in places.values()] == [0, 0, 1, 1, 2, 3]
    assert len(set(places.values())) == 6


def test_a_timeline_leaves_out_pauses_and_never_overlaps():
    spans = [(0, 10), (5, 10), (3610, 3620)]
    found = timeline([Stint("a/1", 1, "run", "passed", None, 0, *span, Usage()) for span in spans])
    assert [[bar[1:] for bar in bars] for _, bars in found.rows] == [[(0, 0.5), (0.5, 1)], [(0.25, 0.5)]]
    assert (found.seconds, found.pauses) == (20, [(0.5, 3600)])
