"""`notify`, while a run goes on."""

import json

from harness import eventually
from night import RECORD, notices


def test_a_question_is_told_while_other_lanes_go_on_and_a_stop_is_an_end(project):
    project.step("10-a", depends_on=[], approve=True)
    project.step("20-b", "sleep 600", depends_on=[])
    project.commit()
    runner = project.launch("-j", "2", TREADLE_NOTIFY=RECORD)
    assert "needs you: a: it waits for approval" in eventually(lambda: notices(project))[0]
    assert json.loads((project.outside / "attention.json").read_text())["live"]
    runner.terminate()
    project.finish(runner, 130)
    assert [line.split()[0] for line in notices(project)] == ["attention", "ended"]


def test_a_landing_that_waits_for_a_persons_edits_is_told(project):
    does = 'echo ours > README.md; touch "$OUT/began"; until [ -e "$OUT/go" ]; do sleep 0.1; done'
    project.step("10-a", does, depends_on=[])
    project.step("20-b", depends_on=["a"])
    project.commit()
    runner = project.launch("-j", "2", TREADLE_NOTIFY=RECORD)
    project.wait_for("began")
    project.write("README.md", "mine\n")
    (project.outside / "go").touch()
    assert "needs you: a: to land" in eventually(lambda: notices(project))[0]
    project.git("checkout", "README.md")
    project.finish(runner, 0)
    assert [line.split()[0] for line in notices(project)] == ["attention", "ended"]
