"""What a clock that is set back or forward could get wrong, one case at a time."""

import os
import subprocess

import pytest
from faults import FAKETIME, clock_from
from harness import eventually, script
from packets import fails, writes
from staff import gate, let_through

pytestmark = pytest.mark.skipif(not FAKETIME, reason="it needs libfaketime")


@pytest.fixture
def clock(project):
    (file := project.outside / "clock").write_text("+0\n")
    project.env |= clock_from(file)
    return lambda seconds: file.write_text(f"{seconds:+}\n")


def test_the_latest_run_is_the_one_that_started_last(project, clock):
    project.step("10-a", "echo $TREADLE_RUN > a.txt")
    project.run()
    clock(-86400)
    latest = project.run("--fresh").json["id"]
    assert project.status().json["id"] == project.run().json["id"] == latest
    assert project.treadle("list", "--json").json[0]["id"] == latest


def test_a_back_off_does_not_grow(packet, project, clock):
    packet.manifest(recovery={"retry": {"base_delay_ms": 2000, "jitter": False}})
    packet.prompt("01", fails("provider_rate_limit"), writes("a"))
    packet.prompt("02")
    runner = project.start("run", packet.folder, "--json")
    assert any(b"retry in" in line or b"until" in line for line in runner.stderr)
    clock(-86400)
    assert project.finish(runner, 0).states == ["passed"] * 2


def test_a_leap_forward_ends_no_agent_and_no_check(project, clock):
    leap = 'echo +{} > "$OUT/clock"; sleep 1.2'.format
    project.step("10-a", f"touch a; {leap(86400)}", verify=leap(2 * 86400))
    assert project.run("--max-time=50m").attempts() == [("run", "passed", None)]


@pytest.mark.parametrize("leap", [-86400, 86400])
def test_a_queued_run_is_queued_until_it_starts_and_then_goes_on(project, clock, leap):
    project.step("10-a", "echo $TREADLE_RUN > a.txt")
    project.step("20-b", f'{gate("b")}; test -e "$OUT/mended" || exit 1; touch b.txt')
    run = project.run("--queue", "--fresh").json["id"]
    clock(leap)
    scheduler = project.start("scheduler", "run", "--drain")
    project.wait_for("at-b")
    assert project.status().json["state"] == "running"
    let_through(project, "b")
    project.finish(scheduler, 1)
    clock(2 * leap)
    (project.outside / "mended").touch()
    project.treadle("queue", "requeue", run)
    assert project.status().json["state"] == "queued"
    project.treadle("scheduler", "run", "--drain")
    assert project.status().json["id"] == run and project.calls == ["a", "b", "b"]


def test_only_a_command_that_fails_under_a_scheduler_holds_it_back(project, clock):
    for command in ('echo -86400 > "$OUT/clock"; false', "touch second"):
        project.treadle("queue", "add", command)
    project.treadle("queue", "run", "--once", code=1)
    assert not (project.root / "second").exists()
    clock(-2 * 86400)
    project.treadle("queue", "run", "--once")
    assert (project.root / "second").exists()


def test_the_lock_of_a_live_git_stays_though_it_looks_older_than_the_last_boot(project):
    project.step("10-a")
    editor = script(project.outside / "editor", 'touch "$OUT/there"; read line; exit 1')
    project.write("README.md", "Edited.\n")
    env = project.env | {"GIT_EDITOR": str(editor)}
    with subprocess.Popen(["git", "commit", "-a"], cwd=project.root, env=env, stdin=subprocess.PIPE):
        project.wait_for("there")
        os.utime(lock := project.root / ".git/index.lock", (1, 1))
        assert str(lock) in project.run(code=2).err and lock.exists()
    eventually(lambda: not lock.exists())
