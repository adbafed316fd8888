"""PromptGrinder's commands on runs that are live, dead or a worker's."""

from harness import eventually
from staff import Team

WAITS = 'touch b.txt; test -e "$OUT/began" || { touch "$OUT/began"; sleep 100; }'


def test_a_dead_run_is_found_marked_and_still_resumed(project):
    project.step("10-b", WAITS)
    runner = project.launch()
    project.wait_for("began")
    mark = ("reconcile", "--older-than", "0s", "--mark-failed", "--json")
    assert [run["state"] for run in project.treadle(*mark).json] == ["running"]
    runner.kill()
    project.finish(runner)
    assert project.treadle("reconcile", "--json").json == []
    assert [run["state"] for run in project.treadle(*mark).json] == ["failed"]
    assert project.run().states == ["passed"] and project.landed() == ["b"]


def test_complete_stops_a_run_and_passes_no_step(project):
    project.step("10-b", WAITS)
    run = project.run("--detach").json["id"]
    project.wait_for("began")
    marked = project.treadle("complete", run, "--json")
    assert (marked.json["state"], marked.states, project.landed()) == ("passed", ["pending"], [])
    assert "by a person" in marked.json["reason"] and "has passed" in project.treadle("fail", run, code=2).err
    eventually(lambda: not project.processes())


def test_a_sequence_is_seen_cancelled_and_resumed(project):
    run_folder = ("run-folder", "plan", "--engine", project.agent, "--json")
    project.step("10-a")
    project.step("20-b", WAITS)
    run = project.treadle(*run_folder, "--detach", "--commit-each").json["id"]
    project.wait_for("began")
    assert project.treadle("sequence", "current", "--json").states == ["passed", "running"]
    assert project.treadle("sequence", "cancel", run, "--json").json["state"] == "stopped"
    eventually(lambda: not project.processes())
    assert project.treadle(*run_folder, "--commit-each", "--resume-sequence", run).json["id"] == run
    assert (project.landed(), project.calls) == (["a", "b"], ["a", "b", "b"])
    assert [one["id"] for one in project.treadle("sequences", "--folder", "plan", "--json").json] == [run]
    assert "STATUS: PASS" in project.treadle("--plain", "logs", run).out
    events = project.treadle("events", run, "--type=step.passed", "--tail", "1", "--json").json
    assert [event["step"] for event in events] == ["b"]


def test_prune_leaves_a_workers_task_alone(project):
    team = Team(project, {"clerk": "."})
    team.ask("task", "assign", "clerk", team.write("fines"))
    team.ask("worker", "start", "clerk")
    (run,) = team.ask("list")
    assert (run["state"], team.ask("prune")) == ("passed", [])
    assert "STATUS: PASS" in project.treadle("logs", run["id"]).out
