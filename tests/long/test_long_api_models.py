"""API models in long turns, in lanes, and when the runner is killed."""

from api_rig import DONE, directives
from harness import eventually

from treadle.agents.base import Spent

pytest_plugins = ["api_rig"]


def test_a_turn_has_no_cap_on_requests_but_the_steps_own(rig):
    writes = [f"write {number}.txt x" for number in range(51)]
    assert rig.turn(*writes).error is None
    assert rig.turn(*writes, max_turns=2).error.kind == "limit_reached"
    assert rig.heard(Spent)[-1].usage.tokens == 2100


def test_a_killed_run_goes_on_in_its_conversation(rig):
    project = rig.project
    slow = "shell test -e one.txt || { echo first-$((1+1)) > one.txt; sleep 600; }"
    project.step("10-one", body=directives(slow, DONE), verify="test -s one.txt")
    runner = project.start("run", "plan", "--agent", "anthropic:model")
    eventually((project.root / "one.txt").exists)
    runner.kill()
    project.finish(runner)
    eventually(lambda: not project.processes())
    done = project.treadle("resume", "--json")
    assert project.landed() == ["one"] and done.json["usage"]["input_tokens"] >= 2000
    blocks = [block["type"] for said in rig.requests[1]["body"]["messages"] for block in said["content"]]
    assert blocks[:3] == ["text", "tool_use", "tool_result"]


def test_models_of_two_services_work_side_by_side(rig):
    project = rig.project
    for name, agent in {"10-one": "xai:model", "20-two": "anthropic:model"}.items():
        body = directives(f"write {name}.txt x", f"shell git status --short > {name}.status", DONE)
        project.step(name, body=body, engine=agent, depends_on=[], verify=f"test -s {name}.status")
    project.commit()
    project.treadle("run", "plan", "-j", "2")
    assert sorted(project.landed()) == ["one", "two"]


def test_a_model_commits_only_where_the_plan_owns_the_commits(rig):
    project = rig.project
    commit = "shell echo x >> a.txt && git add a.txt && git commit -m Mine"
    project.step("10-one", body=directives(commit, DONE), working_directory="src")
    project.commit({"src/a.txt": ""})
    project.treadle("run", "plan", "--agent", "openai:model", "--no-commit")
    assert project.git("log", "-1", "--format=%s") == "Mine"
    project.treadle("run", "plan", "--agent", "openai:model", "--fresh")
    assert "Read-only file system" in rig.requests[-1]["body"]["messages"][-1]["content"]
