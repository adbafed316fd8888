"""No orphans, no stale locks, and a kill at any moment."""

import signal

import psutil
import pytest
from harness import eventually, script

#: Leaves the agent's session, ignores SIGTERM, and writes for ever.
WRITER = """
import os, signal, time
os.setsid()
signal.signal(signal.SIGTERM, signal.SIG_IGN)
while True:
    with open(os.environ["OUT"] + "/growing", "a") as file:
        file.write("x")
    time.sleep(0.01)
"""


@pytest.fixture(params=["subreaper", "mark"])
def writer(project, request):
    if request.param == "mark":
        project.env["TREADLE_NO_SUBREAPER"] = "1"
    (project.outside / "writer.py").write_text(WRITER)
    return '(python "$OUT/writer.py" &); while [ ! -f "$OUT/growing" ]; do sleep 0.02; done'


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_runner_ends_all_that_it_started(project, writer, number):
    project.step("10-a", f"echo half > a.txt; {writer}; sleep 100")
    runner = project.launch()
    project.wait_for("growing")
    runner.send_signal(number)
    project.finish(runner, -9 if number == signal.SIGKILL else 130)
    eventually(lambda: not project.processes(), 10)
    assert project.status().json["state"] == ("interrupted" if number == signal.SIGKILL else "stopped")
    project.does("a", "echo rest >> a.txt")
    resumed = project.treadle("resume", "--json")
    assert resumed.attempts() == [("run", "interrupted", None), ("resume", "passed", None)]
    assert project.git("show", "HEAD:a.txt") == "half\nrest"


def test_a_child_that_holds_the_output_open_is_ended_and_the_step_passes(project, writer):
    project.step("10-a", f"touch a.txt; {writer}", verify="test -f a.txt")
    project.run()
    assert project.processes() == []


def test_a_child_that_keeps_forking_and_ending_is_caught(project, writer):
    hop = 'hop() { [ "$1" = 0 ] && exec sleep 100; hop $(($1 - 1)) & }'
    project.step("10-a", f"touch a.txt; {hop}; hop 300")
    project.run()
    assert project.processes() == []


def test_a_new_run_waits_until_the_old_ones_processes_are_gone(project, writer):
    project.step("10-a", f"{writer}; sleep 100")
    runner = project.launch()
    project.wait_for("growing")
    project.does("a", 'wc -c < "$OUT/growing" > a; sleep 0.1; wc -c < "$OUT/growing" | cmp - a || exit 1')
    runner.kill()
    project.run()


def test_no_process_id_is_stored_so_none_can_be_mistaken(project):
    project.step("10-a", 'touch "$OUT/there"; sleep 100')
    runner = project.launch()
    project.wait_for("there")
    runner.kill()  # and left unreaped, so that its id is still in use
    eventually(lambda: project.status().json["state"] == "interrupted")
    stored = [*(project.root / ".git/treadle").glob("*.lock"), *project.state.glob("runs/*/*.lock")]
    assert not any(str(runner.pid) in path.read_text() for path in stored)
    assert project.treadle("stop", "--json").json["state"] == "interrupted"
    project.does("a", "touch a")
    project.run()


def test_of_two_runs_that_start_together_one_works(project):
    project.step("10-a", 'touch a; while [ ! -f "$OUT/go" ]; do sleep 0.02; done')
    runners = [project.launch(), project.launch()]
    loser = eventually(lambda: next((runner for runner in runners if runner.poll() is not None), None))
    refused = project.finish(loser, 2)
    (project.outside / "go").touch()
    winner = project.finish(runners[1 - runners.index(loser)], 0)
    assert winner.json["id"] in refused.err
    assert project.calls == project.landed() == ["a"] and len(project.treadle("list", "--json").json) == 1


def test_a_detached_run_goes_on_and_stop_returns_once_it_has_ended(project):
    project.step("10-a", 'echo half > a.txt; touch "$OUT/there"; sleep 100')
    started = project.run("--detach")
    assert started.json["state"] == "running"
    project.wait_for("there")
    stopped = project.treadle("stop", started.json["id"][:3], "--json")
    assert stopped.json["state"] == "stopped"
    assert project.git("show", f"{stopped.step()['ref']}:a.txt") == "half"
    eventually(lambda: not project.processes(), 10)
    project.does("a", "echo finishing")
    project.treadle("resume", "--detach")
    assert "finishing" in project.treadle("logs", "--follow").out
    assert project.status().json["state"] == "passed"


def test_a_detached_start_reports_bad_input_itself(project):
    project.step("10-a", verfy="true")
    assert "unknown key 'verfy'" in project.run("--detach", code=2).err


def test_a_detached_run_that_a_step_starts_is_spared(project, writer):
    project.git("clone", ".", str(project.outside / "other"))
    (project.outside / "order.md").write_text("Wait.\n")
    inner = script(project.outside / "inner", 'while [ ! -f "$OUT/go" ]; do sleep 0.02; done; echo ok')
    project.step(
        "10-a", f'touch a; treadle run "$OUT/order.md" --repo "$OUT/other" --detach --agent cmd:{inner}'
    )
    project.run()
    (project.outside / "go").touch()
    project.treadle("events", "--follow", "--repo", "../other")
    assert project.treadle("status", "--repo", "../other", "--json").json["state"] == "passed"


def test_a_kill_during_the_checks_costs_no_agent_call_and_commits_nothing_of_theirs(project):
    project.step(
        "10-a",
        verify='test -f "$OUT/there" || { echo junk | tee junk > a.txt; touch "$OUT/there"; sleep 100; }',
    )
    runner = project.launch()
    project.wait_for("there")
    runner.kill()
    project.run()
    assert project.calls == ["a"] and project.files() == ["a.txt"] and project.read("a.txt") == "a\n"


def test_a_kill_just_after_a_commit_does_not_double_it(project):
    # The branch moves, and then the runner is killed before it can tell the journal.
    real = (project.env["PATH"].split(":")[1] + "/git", '"$@"')
    kill = 'case "$*" in *"treadle: b"*) kill -9 "$(cat "$OUT/pid")"; rm "$OUT/bin/git";; esac'
    script(project.bin / "git", f"{' '.join(real)}; code=$?; {kill}; exit $code")
    for name in ("10-a", "20-b", "30-c"):
        project.step(name)
    runner = project.launch()
    (project.outside / "pid").write_text(str(runner.pid))
    project.finish(runner, -9)
    assert project.landed() == ["a", "b"] and project.status().states[1] != "passed"
    project.run()
    assert project.calls == project.landed() == ["a", "b", "c"]


def test_a_live_run_holds_off_idle_sleep(project):
    script(project.bin / "systemd-inhibit", 'echo "$1" > "$OUT/awake"; sleep 100')
    project.step("10-a", 'touch a; while [ ! -s "$OUT/awake" ]; do sleep 0.05; done')
    project.run()
    assert (project.outside / "awake").read_text() == "--what=idle\n" and project.processes() == []


def test_a_run_outlives_the_process_that_makes_its_keepers(project):
    project.step(
        "10-a", 'touch a.txt "$OUT/working"; until [ -e "$OUT/go" ]; do sleep 0.05; done', depends_on=[]
    )
    for name in "bcde":
        project.step(f"{ord(name)}-{name}", depends_on=["a"])
    project.commit()
    runner = project.launch("-j", "4")
    project.wait_for("working")
    [breeder] = psutil.Process(runner.pid).children()
    breeder.kill()
    eventually(lambda: breeder.status() == psutil.STATUS_ZOMBIE)
    (project.outside / "go").touch()
    assert project.finish(runner, 0).states == ["passed"] * 5
