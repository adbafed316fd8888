"""`notify`."""

import json

from night import RECORD, notices

import treadle
from treadle.engine import notify


def test_the_end_is_told_once_with_the_runs_json(project):
    project.step("10-a")
    project.config(notify=RECORD)
    project.commit()
    run = project.run().json
    assert json.loads((project.outside / "ended.json").read_text()) == run
    project.run()  # nothing is left to do
    assert notices(project) == [f"ended plan ({run['id']}) passed"]


def test_a_failing_notifier_is_only_a_warning_and_an_agents_words_are_not_run(project):
    project.step("10-a", "printf 'no $(touch $OUT/ran) \\0 way\\nSTATUS: BLOCKED\\n'; exit 0")
    project.config(notify=["echo no route >&2; exit 7", "no-such-program", RECORD])
    project.commit()
    run = project.run(code=3)
    assert "warning: notify command 1 failed: exit 7: no route" in run.err
    assert "notify command 2 failed: exit 127" in run.err
    assert len(notices(project)) == 1 and "no $(touch $OUT/ran)" in notices(project)[0]
    assert not (project.outside / "ran").exists()


def test_a_notifier_that_hangs_is_ended(project, monkeypatch):
    project.step("10-a")
    project.config(notify="sleep 600")
    project.commit()
    monkeypatch.setattr("os.environ", project.env)
    monkeypatch.setattr(notify, "PATIENCE", 0.2)
    run = treadle.run(project.root / "plan", repo=project.root, agent=project.agent)
    assert run.state == "passed" and project.processes() == []
    assert next(treadle.events(run.id))[-1].text == "the notify command failed: it was ended after 0.2 s"
