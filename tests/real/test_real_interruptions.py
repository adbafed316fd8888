"""Ending the runner in the middle of a tool command, while the sandbox has its placeholders out."""

import signal
from contextlib import suppress

import psutil
import pytest
from harness import eventually


@pytest.mark.parametrize(
    ("ending", "place"),
    [
        ("stop", "checkout"),
        ("kill", "checkout"),
        ("kill", "worktree"),
        ("power cut", "checkout"),
        ("power cut", "worktree"),
        ("power cut", "subfolder"),
    ],
)
def test_a_cut_turn_is_resumed_and_leaves_nothing_behind(rig, ending, place):
    folder = "sub/deep" if place == "subfolder" else "."
    work = rig.program("if [ -e started ]; then touch ended; else touch started; sleep 300; fi")
    rig.write("sub/deep/keep", "x")
    rig.scripted("10-a", work, allowed_paths=["**/started", "**/ended"], working_directory=folder)
    rig.commit()
    if place == "worktree":
        rig.in_worktree()
    runner = rig.launch()
    eventually((rig.root / folder / "started").exists)
    if ending == "stop":
        rig.treadle("stop")
        rig.finish(runner, 130)
        assert rig.processes() == [] and rig.litter() == ["started"]
    else:
        if ending == "power cut":  # the CLI gets no chance to clean up
            runner.send_signal(signal.SIGSTOP)
            for process in psutil.Process(runner.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        runner.kill()
        eventually(lambda: not rig.processes())
    resumed = rig.treadle("resume", "--json")
    assert resumed.attempts() == [("run", "interrupted", None), ("resume", "passed", None)]
    assert [path.removeprefix("sub/deep/") for path in rig.files()] == ["ended", "started"]
    assert str(rig.requests("# Continue")[0]).count("@stub shell work") == 2
    assert rig.litter() == [] and rig.processes() == [] and "warning" not in resumed.err
    for ref in rig.kept():
        assert not [path for path in rig.files(ref) if "/." in f"/{path}"]


def test_what_a_command_leaves_running_ends_with_the_step(rig):
    rig.scripted("10-a", rig.program("setsid nohup sleep 300 > /dev/null 2>&1 & touch a.txt"))
    rig.run("--sandbox", "danger-full-access")
    assert rig.files() == ["a.txt"] and rig.processes() == []
