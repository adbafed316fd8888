"""Waiting, stopping, steering, spending and cleaning up."""

import shutil

import pytest
from farm import PATIENCE
from harness import eventually, script
from long.terminal import Terminal

WAIT = 'touch "$OUT/begun"; until [ -e "$OUT/go" ]; do sleep 0.1; done'


def tokens(project):
    return project.status().json["usage"]["input_tokens"]


def test_with_no_worker_for_its_agent_a_run_says_so_and_goes_on_when_one_comes(farm, project):
    project.step("10-a")
    farm.worker("ash")
    run = farm.launch(*farm.claude())
    eventually(lambda: "none that offers claude is free" in project.treadle("status", code=None).text)
    farm.worker("elm")
    ended = project.finish(run, 0)
    assert "no worker offers the agent claude" in ended.err and ended.step()["calls"][0]["worker"] == "elm"


def test_the_time_budget_ends_a_wait_for_a_worker(farm, project):
    project.step("10-a")
    assert "time budget ran out" in farm.run("--max-time", "2s", code=1).json["reason"]
    farm.worker("ash")
    project.treadle("resume", "--max-time", "1h")
    assert project.calls == project.landed() == ["a"]


def test_stop_ends_the_agent_and_keeps_its_work(farm, project):
    project.step("10-a", f"echo $TREADLE_ATTEMPT >> a.txt; echo halfway; {WAIT}")
    farm.worker("ash")
    run = farm.launch()
    project.wait_for("begun")
    eventually(lambda: project.status().step()["activity"] == "halfway")
    assert "halfway" in project.treadle("logs").out
    project.treadle("stop")
    assert project.finish(run, 130).step()["ref"]
    assert not [process for process in project.processes() if process.name() == "a"]
    (project.outside / "go").touch()
    project.treadle("resume")
    assert project.read("a.txt") == "1\n2\n"


def test_a_steer_goes_on_from_the_work_so_far(farm, project):
    project.step("10-a", f'echo turn >> a.txt; [ -e "$OUT/begun" ] || {{ {WAIT}; }}')
    agent = farm.claude()
    farm.worker("ash")
    run = farm.launch(*agent)
    project.wait_for("begun")
    project.treadle("steer", "Use tabs")
    ended = project.finish(run, 0)
    assert project.read("a.txt") == "turn\nturn\n" and "Use tabs" in (project.outside / "prompts").read_text()
    assert ended.attempts() == [("run", "passed", None)] and ended.json["usage"]["input_tokens"] == 1100


def test_spend_counts_once_across_a_dead_worker_and_a_dead_coordinator(farm, project):
    project.step("10-a", f"{WAIT}; touch a.txt")
    project.step("20-b")
    agent = farm.claude()
    ash = farm.worker("ash")
    run = farm.launch(*agent, "--max-tokens", "1100", TREADLE_WORKER_TIMEOUT=PATIENCE)
    project.wait_for("begun")
    eventually(lambda: tokens(project) == 100)
    run.kill()
    project.finish(run)
    ash.kill()
    farm.worker("elm")
    eventually(lambda: project.calls == ["a", "a"])
    run = project.start("resume", "--json")
    eventually(lambda: tokens(project) == 200)
    (project.outside / "go").touch()
    ended = project.finish(run, 1)
    assert "the token budget ran out: 1,100 of 1,100" in ended.json["reason"]
    assert project.calls == ["a", "a"] and project.landed() == ["a"] and len(ended.step("a")["calls"]) == 1


@pytest.mark.parametrize("again", [["--fresh"], ["--redo", "a"], ["--model", "other"]])
def test_starting_over_ends_a_dead_coordinators_job_and_counts_its_spend(farm, project, again):
    project.step("10-a", '[ -e "$OUT/begun" ] || { touch "$OUT/begun"; sleep 600; }; touch a.txt')
    agent = farm.claude()
    run = farm.launch(*agent)
    eventually(lambda: "none that offers claude is free" in project.treadle("status", code=None).text)
    run.kill()
    project.finish(run)
    first = project.status().json["id"]
    farm.worker("ash")  # it takes one job at a time, so the next cannot start before this one has ended
    project.wait_for("begun")
    farm.run(*agent, *again)
    calls = (dead := project.treadle("status", first, "--json")).step()["calls"]
    assert calls[0]["usage"]["input_tokens"] == 100 and project.landed() == ["a"]
    assert dead.json["usage"]["input_tokens"] == (100 if "--fresh" in again else 1100)


@pytest.mark.parametrize(("command", "step"), [("rm", "agent"), ("clean", "agent"), ("rm", "check")])
def test_cleaning_up_ends_a_dead_coordinators_jobs(farm, project, command, step):
    script(project.bin / "nap", WAIT)
    project.step("10-a", **{"does" if step == "agent" else "verify": "nap"})
    agent = farm.claude()
    farm.worker("ash")
    run = farm.launch(*agent)
    project.wait_for("begun")
    run.kill()
    project.finish(run)
    assert "1 jobs on the cluster" in project.treadle(command, "--force", "--dry-run").out
    assert any(process.name() == "nap" for process in project.processes())
    del project.env["TEMPORAL_NAMESPACE"]
    assert "1 jobs on the cluster" in project.treadle(command, *["--force"] * (step == "check")).out
    assert farm.refs() == [] and not any(process.name() == "nap" for process in project.processes())
    assert (
        command == "rm" or project.treadle("list", "--all", "--json").json[0]["usage"]["input_tokens"] == 100
    )


def test_a_run_with_jobs_out_of_reach_is_removed_only_by_force(farm, project, server):
    project.step("10-a")
    run = farm.launch()
    eventually(farm.refs)
    run.kill()
    project.finish(run)
    server.kill()
    try:
        assert "jobs that may still run" in project.treadle("rm", code=2).err and farm.refs()
        assert "jobs that may still run" in project.treadle("rm", "--force").out and not farm.refs()
    finally:
        server.start()


def test_watch_and_a_report_name_the_worker(farm, project):
    project.step("10-a", f"{WAIT}; touch a.txt")
    farm.worker("ash-tree")
    run, terminal = farm.launch(), Terminal(project)
    try:
        project.wait_for("begun")
        terminal.open("watch")
        terminal.shows("ash-tree")
    finally:
        terminal.close()
    (project.outside / "go").touch()
    project.finish(run, 0)
    project.treadle("report", "--output", project.outside / "report.md")
    assert "ash-tree" in (project.outside / "report.md").read_text()


def test_standard_output_stays_one_document_while_the_server_is_away(farm, project, server):
    project.step("10-a", f"{WAIT}; touch a.txt")
    farm.worker("ash")
    run = farm.launch()
    project.wait_for("begun")
    server.kill()
    try:
        eventually(lambda: "does not answer" in project.treadle("status", code=None).text, 120)
    finally:
        server.start()
    (project.outside / "go").touch()
    assert project.finish(run, 0).states == ["passed"]


def test_a_worker_that_is_stopped_hands_its_job_on_at_once(farm, project):
    project.step("10-a", f'[ "$TREADLE_WORKER" = elm ] || {{ {WAIT}; }}; echo "$TREADLE_WORKER" > a.txt')
    ash = farm.worker("ash")
    run = farm.launch(TREADLE_WORKER_TIMEOUT="1h")
    project.wait_for("begun")
    farm.worker("elm")
    ash.terminate()
    assert "starts again on elm" in project.finish(run, 0).err and project.read("a.txt") == "elm\n"


def test_clean_keeps_a_run_whose_remote_is_out_of_reach(farm, project):
    project.step("10-a")
    farm.worker("ash")
    farm.run()
    shutil.move(farm.remote, project.outside / "away")
    assert "cannot be reached" in project.treadle("clean", code=None).text
    shutil.move(project.outside / "away", farm.remote)
    assert farm.refs()
    project.treadle("rm")
    assert farm.refs() == []


def test_what_is_not_ready_is_exit_2(farm, project):
    project.step("10-a")
    address = farm.server.address
    assert "nowhere" in farm.run(code=2, TEMPORAL_NAMESPACE="nowhere").err
    assert "cannot be reached" in project.run("--cluster", address, "--remote", "upstream", code=2).err
    farm.worker("ash")
    again = ("serve", "--cluster", address, "--name", "ash")
    assert "--name" in project.treadle(*again, code=2, TREADLE_HOME=str(project.outside / "ash/state")).err
    project.commit({".gitattributes": "*.bin filter=lfs\n"})
    assert "Git LFS" in farm.run(code=2).err
