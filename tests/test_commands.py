"""The commands that look at a run, the live view, and the Python API."""

import asyncio
import json
import os
import pty
import select
import subprocess
import sys

import pytest

import treadle


@pytest.fixture
def ran(project):
    project.step(
        "10-a", "echo $TREADLE_ATTEMPT > a.txt; echo said-by-a", verify="echo checked-a; grep -q 2 a.txt"
    )
    project.step("20-b")
    project.commit()
    project.run()
    return project


def test_status_takes_an_id_a_prefix_a_plan_or_nothing(ran):
    run = ran.status().json
    assert {"id", "state", "reason", "plan", "repo", "branch", "workdir", "usage", "steps"} <= run.keys()
    assert (run["plan"], run["branch"], run["usage"]["cost_usd"]) == ("plan", "main", None)
    for word in (run["id"], run["id"][:3], ran.root / "plan"):
        assert ran.treadle("status", word, "--json", cwd=ran.outside).json == run
    assert "2 of 2 steps passed (1 checked, 0 edited-checks, 1 claimed)" in ran.treadle("status").out
    assert ran.treadle("list", "--json").json == [{key: run[key] for key in run if key != "steps"}]


def test_looking_at_nothing_writes_nothing(project):
    assert project.treadle("list", "--json").json == []
    assert "no run" in project.treadle("status", "--json", code=2).json["error"]["message"]
    assert not project.state.exists()


def test_logs_and_events(ran):
    log = ran.treadle("logs", "a").out
    assert log.index("said-by-a") < log.index("checked-a") < log.index("attempt 2 (repair)")
    assert [part["step"] for part in ran.treadle("logs", "--json").json] == ["a", "b"]
    events = ran.treadle("events", "--json", "--follow").json
    assert (events[0]["type"], events[-1]["type"]) == ("run.started", "run.ended")
    assert ran.treadle("events", "--type", "step.passed", "--tail", "1").out.count("\n") == 1
    assert "did you mean 'a'" in ran.treadle("logs", events[0]["run"], "aa", code=2).err


def test_diff_of_a_run_a_step_and_an_attempt(ran):
    assert ran.treadle("diff").out == ran.git("diff", "HEAD~2") + "\n"
    assert ran.treadle("diff", "b").out == ran.git("diff", "HEAD~") + "\n"
    assert ran.treadle("diff", "a", "--attempt", "1").out.endswith("+1\n")
    ran.treadle("diff", "a", "--attempt", "3", code=2)


def test_validate_plan_and_a_dry_run_start_nothing(project):
    project.step("10-a", verify='touch "$OUT/ran"')
    assert project.treadle("validate", "plan", "--agent", project.agent, "--json").json["valid"]
    assert project.treadle("plan", "plan", "--json").json["steps"][0]["checks"] == ['touch "$OUT/ran"']
    assert project.run("--dry-run").json["todo"] == ["a"]
    assert not any(
        path.exists() for path in (project.state, project.outside / "ran", project.root / ".git/treadle")
    )


def test_verify_runs_the_checks_and_changes_no_run(ran):
    before = ran.status().json
    ran.treadle("verify")
    ran.write("a.txt", "")
    assert "checked-a" in ran.treadle("verify", "plan", "a", code=1).out
    assert ran.status().json == before


@pytest.mark.parametrize(
    ("words", "hint"), [(["stauts"], "'status'"), (["run", "plan", "--fersh"], "'--fresh'")]
)
def test_a_misspelling_gets_the_nearest_word(project, words, hint):
    assert hint in project.treadle(*words, code=2).err


def test_an_action_may_follow_its_flags_and_json_needs_one(project):
    made = project.treadle("packet", "--root", "plans", "new", "lint", "--json")
    assert made.json[0].endswith("plans/lint")
    assert "no action 'lnt'" in project.treadle("packet", "--strict", "lnt", "plans", code=2).err
    assert project.treadle("packet", "--json", code=2).json["error"]["code"] == "refused"


def test_output_that_nobody_reads_is_no_error(project):
    line = "treadle list <&- >&- 2>&- && treadle run --help | true"
    done = subprocess.run(line, shell=True, cwd=project.root, env=project.env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_short_id_shows_its_run(project):
    project.step("10-a")
    project.run("--id", "a1")
    assert project.treadle("a1", "--json").json["id"] == "a1"


def test_status_does_not_import_what_only_a_run_needs(ran):
    imported = ran.treadle("status", PYTHONPROFILEIMPORTTIME="1").err.split()
    assert {"asyncio", "msgspec", "yaml", "rich"}.isdisjoint(imported)


def test_a_run_goes_on_when_its_reader_goes_away(project):
    project.step("10-a", "sleep 0.2; touch a")
    runner = project.start("run", "plan", "--agent", project.agent)
    runner.stdout.readline()
    runner.stdout.close()
    assert runner.wait() == 0 and project.landed() == ["a"]


def on_a_terminal(project, until, *flags, **env):
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "treadle", "run", "plan", "--agent", project.agent, *flags]
    env = project.env | {"TERM": "xterm", "COLUMNS": "100"} | env
    runner = subprocess.Popen(argv, cwd=project.root, env=env, stdout=theirs, stderr=theirs)
    shown = b""
    while (ready := select.select([ours], [], [], 0.1)[0]) or runner.poll() is None:
        shown += os.read(ours, 1 << 16) if ready else b""
        if until.encode() in shown:
            (project.outside / "go").touch()
    os.close(ours)
    os.close(theirs)
    assert runner.returncode == 0
    return shown.decode()


def test_a_terminal_shows_every_step_and_what_the_agent_is_doing(project):
    project.step(
        "10-a", """echo 'reading [/x] list[int]'; until [ -f "$OUT/go" ]; do sleep 0.02; done; touch a"""
    )
    project.step("20-later")
    shown = on_a_terminal(project, "reading [/x] list[int]")
    assert "\x1b[" in shown and "running" in shown and "pending" in shown and "2 of 2 steps passed" in shown


@pytest.mark.parametrize(("flags", "env"), [(["--plain"], {}), ([], {"NO_COLOR": "1"})])
def test_plain_lines_on_request(project, flags, env):
    project.step("10-a")
    assert "\x1b" not in on_a_terminal(project, "", *flags, **env)


def test_the_api_runs_in_a_hosts_loop_and_cancelling_it_stops_the_run(project, monkeypatch):
    monkeypatch.setattr(os, "environ", project.env)
    project.step("10-a", 'test -f "$OUT/go" || sleep 100; touch a')

    async def host():
        events = []
        task = asyncio.create_task(
            treadle.arun(
                project.root / "plan", repo=project.root, agent=project.agent, on_event=events.append
            )
        )
        while not project.calls:
            await asyncio.sleep(0.02)
        task.cancel()
        await asyncio.wait([task])
        return events[0].run

    run = asyncio.run(host())
    assert treadle.status(run).state == "stopped"
    (project.outside / "go").touch()
    assert treadle.resume(run).steps[0].proof == "claimed"
    assert json.dumps(treadle.status(run))
    with pytest.raises(treadle.Refused, match="no such file"):
        treadle.run(project.root / "nothing", repo=project.root)
