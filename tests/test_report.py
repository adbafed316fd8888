"""`report` and `plan --graph`."""

import re

import night
import pytest
from markdown_it import MarkdownIt
from night import Parsed

from treadle.journal.history import Stint
from treadle.plan import shape
from treadle.plan.usage import Usage
from treadle.views.graph import layout, mermaid
from treadle.views.text import diff_lines
from treadle.views.timeline import timeline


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
    assert "the report cannot be written: Is a directory" in project.treadle("report", "-o", ".", code=2).err
    assert not re.search("@octocat|#1", re.sub(r"(?s)<code.*?</code>", "", rendered))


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


def test_a_pipelines_plan_shows_its_commands_loops_and_groups(pipes):
    pipes.pipeline(night.PIPELINE)
    shown = pipes.treadle("plan", ".gremlins/p.yaml", "--agent", "cmd:agent").out
    assert shown.splitlines()[1:6] == [
        "  ┌  check, up to 3 times while test finds work",
        "  │  1. check/1/test",
        "  │     command    echo testing && test -e fixed.txt",
        "  │  2. check/1/fix",
        "  │     agent      cmd, no sandbox",
    ]
    assert "┌  reviews, in parallel" in shown and "approval   Ship <b>it</b>?" in shown
    found = pipes.treadle("plan", ".gremlins/p.yaml", "--graph", "--json").json
    assert (found["steps"][0]["sandbox"], found["steps"][0]["command"][:4]) == (None, "echo")
    assert [line.strip() for line in found["graph"].splitlines()[1:11]] == [
        'subgraph s1["check, up to 3 times while test finds work"]',
        *('s2["test"]', 's3["fix"]', "s2 --> s3", "s3 -. again .-> s2", "end"),
        *('subgraph s4["reviews, in parallel"]', 's5["safety"]', 's6["style"]', "end"),
    ]


def test_a_group_forks_and_joins_in_every_pass_in_whatever_order_its_steps_began():
    steps = ["l/1/g/a/x", "l/1/g/b", "l/1/g/a/y", "l/2/g/b", "l/2/g/a/x", "end"]
    found = shape.needs(steps, [["l", None, "g"]])
    joined = ["l/1/g/a/y", "l/1/g/b"]
    assert [found[step] for step in steps] == [
        [],
        [],
        ["l/1/g/a/x"],
        joined,
        joined,
        ["l/2/g/b", "l/2/g/a/x"],
    ]
