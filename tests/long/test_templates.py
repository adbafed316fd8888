"""Each template of `new`, filled in and run."""

import re

import pytest


def fill(folder):
    for file in folder.rglob("*.md"):
        text = re.sub("<FILL-IN a pattern[^>]*>", "'*.txt'", file.read_text())
        file.write_text(re.sub("<FILL-IN [^>]*>", "pwd", text))


@pytest.mark.parametrize(
    ("template", "flags", "steps"),
    [
        ("baseline-train", [], ["change", "tests", "verify"]),
        ("parallel-worktree-train", ["--parallel-worktrees"], ["first", "second", "together"]),
        ("packet", [], ["01"]),
    ],
)
def test_a_template_is_refused_until_it_is_filled_in_and_then_runs(project, template, flags, steps):
    assert "Next: treadle validate plan" in project.treadle("new", template, "plan").out
    said = project.treadle("validate", "plan", "--agent", project.agent, code=2).err
    assert re.search(r"\.md:\d+: a placeholder was left in: <FILL-IN", said)
    fill(project.root / "plan")
    for step in steps:
        project.does(step, f"touch {step}.txt")
    project.run(*flags)
    assert project.landed() == steps


def test_the_pipeline_template_has_no_weakness_and_lands(project):
    project.treadle("new", "pipeline", "fix.yml")
    text = re.sub("<FILL-IN the subject[^>]*>", "fix: it #1", project.read("fix.yml"))
    project.write("fix.yml", re.sub("<FILL-IN [^>]*>", "[ -e made.txt ]", text))
    project.does("implement", "touch made.txt")
    project.treadle("validate", "fix.yml", "--strict", "--agent", project.agent)
    project.treadle("run", "fix.yml", "--agent", project.agent)
    project.treadle("land")
    assert project.git("log", "-1", "--format=%s") == "fix: it #1" and project.files() == ["made.txt"]
