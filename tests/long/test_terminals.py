"""Windows that follow runs: real tmux on a socket of its own, and a stand-in for macOS."""

import json
import os
import shutil
import subprocess
import sys
import tempfile

import pytest
from harness import eventually, script

WAITS = 'echo at work; touch a.txt; until test -e "$OUT/go"; do sleep 0.1; done'
ODD = """it's "odd" $(touch made) `touch made` #(touch made) \\ é;"""


@pytest.fixture
def tmux(project):
    def call(*args):
        argv = ["tmux", "-S", f"{folder}/tmux-{os.getuid()}/default", *args]
        return subprocess.run(argv, env=project.env, capture_output=True, text=True).stdout.splitlines()

    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.mkdir(f"{folder}/tmux-{os.getuid()}", 0o700)
        (project.bin / "tmux").symlink_to(shutil.which("tmux"))
        project.env |= {"TMUX_TMPDIR": folder, "SHELL": "/bin/sh"}
        yield call
        call("kill-server")


def odd_run(project, *flags):
    """A plan and a state folder whose names mean something to every shell."""
    project.step("10-a", WAITS)
    (project.root / "plan").rename(project.root / ODD)
    project.env["TREADLE_HOME"] = str(project.outside / ODD)
    return project.treadle("run", ODD, "--agent", project.agent, "--detach", "--json", *flags)


def listed(project):
    return project.treadle("terminals", "--json").json


def test_a_tmux_window_follows_the_run_and_closes_when_it_passes(project, tmux):
    started = odd_run(project, "--terminal", "tmux")
    session = started.err.partition("tmux attach -t ")[2].strip()
    eventually(lambda: "at work" in tmux("capture-pane", "-p", "-t", session))
    assert tmux("list-windows", "-a", "-F", "#W") == [one["title"] for one in listed(project)]
    (project.outside / "go").touch()
    eventually(lambda: not tmux("list-sessions"))
    assert project.landed() == ["a"] and listed(project) == [] and not [*project.outside.rglob("made")]


def test_only_our_own_pane_is_closed(project, tmux):
    tmux("new-session", "-d", "-s", "mine", "-n", "treadle: mine", "sleep 100")
    tmux("set-option", "-g", "remain-on-exit", "on")
    project.env["TMUX"] = tmux("display-message", "-p", "#{socket_path},#{pid},0")[0]
    odd_run(project, "--terminal", "tmux")
    tmux("split-window", "-d", "-t", "mine:1", "sleep 100")
    assert len(tmux("list-panes", "-a")) == 3
    assert "no window has" in project.treadle("terminals", "kill", "2", code=2).err
    assert "Closed 1 window" in project.treadle("terminals", "kill", "--all").out
    assert tmux("list-panes", "-a", "-F", "#{pane_start_command}") == ['"sleep 100"'] * 2
    assert project.status().json["state"] == "running"


def test_the_window_of_a_failed_run_stays_until_it_is_closed(project, tmux):
    project.step("10-a", "exit 1")
    project.run("--terminal", "tmux", code=1)
    eventually(lambda: any("Press Enter" in line for line in tmux("capture-pane", "-p")))
    project.treadle("terminals", "kill", "1")
    eventually(lambda: not tmux("list-sessions"))


def test_a_missing_program_starts_nothing_and_a_failing_one_stops_nothing(project):
    project.step("10-a")
    assert "needs osascript" in project.run("--terminal", "iterm", code=2).err and project.calls == []
    script(project.bin / "osascript", "echo Not authorized >&2; exit 1")
    assert "no window was opened: osascript failed: Not authorized" in project.run("--terminal", "iterm").err


#: It notes its arguments. For a script that opens a window, it has a shell run the command on a terminal.
OSASCRIPT = """
import json, os, pty, sys
with open(os.environ["OUT"] + "/osascript", "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
flag, code, title, last = sys.argv[1:]
if ("do script" in code or "write text" in code) and not os.fork():
    os.setsid()
    for fd in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), fd)
    del os.environ["TREADLE_HOME"]
    pty.spawn(["sh", "-c", last])
"""


@pytest.mark.parametrize(("terminal", "application"), [("terminal", "Terminal"), ("iterm", "iTerm")])
def test_on_macos_titles_and_paths_stay_text(project, terminal, application):
    (project.bin / "osascript").write_text(f"#!{sys.executable}\n{OSASCRIPT}")
    (project.bin / "osascript").chmod(0o755)
    run = odd_run(project, "--terminal", terminal).json["id"]
    assert [one["run"] for one in listed(project)] == [run]
    project.treadle("terminals", "kill", run)
    log = project.outside / "osascript"
    eventually(lambda: log.read_text().count("\n") == 2)
    opening, closing = map(json.loads, log.read_text().splitlines())
    for flag, code, title, _ in (opening, closing):
        assert flag == "-e" and code.startswith("on run argv\n") and f'application "{application}"' in code
        assert "odd" not in code and run not in code and title == opening[2] and title.startswith("treadle: ")
    assert closing[3].startswith("/dev/") and not [*project.outside.rglob("made")]
