"""Windows that follow runs.

Each has a file, which the follower in it keeps locked. To close a window is to take that file away: the
follower then closes the window that it is in. No window's id is stored, so none can be mistaken for ours.
"""

import json
import os
import re
import shlex
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.journal import home
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.process import locks, outside

PROGRAMS = {"tmux": "tmux", "terminal": "osascript", "iterm": "osascript"}

# The scripts never change: a title, a command and a device reach them as arguments.
_OPEN = {
    "terminal": """tell application "Terminal"
        set opened to do script (item 2 of argv)
        set custom title of opened to (item 1 of argv)
    end tell""",
    "iterm": """tell application "iTerm"
        tell current session of (create window with default profile)
            set name to (item 1 of argv)
            write text (item 2 of argv)
        end tell
    end tell""",
}
# Terminal asks before it closes a busy window, so this waits until the follower has gone. It can close
# only whole windows, so one that has gained a tab stays.
_CLOSE = {
    "terminal": """delay 1
    tell application "Terminal"
        repeat with one in windows
            try
                if (count of tabs of one) is 1 and not (busy of tab 1 of one) then
                    if custom title of tab 1 of one is (item 1 of argv) then
                        close one
                        return
                    end if
                end if
            end try
        end repeat
    end tell""",
    "iterm": """tell application "iTerm"
        repeat with one in windows
            repeat with page in tabs of one
                repeat with part in sessions of page
                    if tty of part is (item 2 of argv) then
                        close part
                        return
                    end if
                end repeat
            end repeat
        end repeat
    end tell""",
}


class Window(NamedTuple):
    run: str
    terminal: str
    title: str
    close_on_finish: bool
    close_on_failure: bool


def check(terminal: str) -> None:
    if not shutil.which(program := PROGRAMS[terminal]):
        hint = "install it" if terminal == "tmux" else "that is for macOS; elsewhere, use --terminal tmux"
        raise Refused(Problem(f"--terminal {terminal} needs {program}, which was not found", hint))


def open_window(run: RunStatus, terminal: str, close_on_finish: bool, close_on_failure: bool) -> str:
    """Returns once the window follows the run, and says where it is."""
    name = f"{run.id}-{os.urandom(2).hex()}"
    # tmux runs what a title has in #(), and a terminal obeys its control characters.
    title = re.sub(r"[^\w ./:-]", "_", f"treadle: {name} {os.path.basename(run.plan)}"[:80])
    file = home.make_home() / "windows" / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(Window(run.id, terminal, title, close_on_finish, close_on_failure)))
    # A new window has none of our environment. As a URI, the path means nothing to any shell.
    follow = [sys.executable, "-P", "-m", "treadle", "terminals", "follow", file.as_uri()]
    where, session = f"the window {title!r}", re.sub(r"[^\w-]", "_", f"treadle-{name}")
    if terminal != "tmux":
        argv = _osascript(_OPEN[terminal], title, f"exec {shlex.join(follow)}")
    elif os.environ.get("TMUX"):
        argv = ["tmux", "new-window", "-d", "-n", title, "--", *follow]
    else:
        argv = ["tmux", "new-session", "-d", "-s", session, "-n", title, "--", *follow]
        where = f"tmux attach -t {session}"
    outside.ask(argv)
    deadline = time.monotonic() + 30
    while file.exists() and not locks.is_held(file):
        if time.monotonic() > deadline:
            file.unlink(missing_ok=True)
            raise Trouble("the window did not start to follow the run")
        time.sleep(0.02)
    return where


def close_own(window: Window) -> None:
    """For the follower: close the window that it is in, and nothing that a person has put beside it."""
    if window.terminal == "tmux":
        outside.ask(["tmux", "kill-pane", "-t", os.environ["TMUX_PANE"]])
    else:
        send = outside.leave if window.terminal == "terminal" else outside.ask
        send(_osascript(_CLOSE[window.terminal], window.title, os.ttyname(0)))


def _osascript(script: str, *arguments: str) -> list[str]:
    return ["osascript", "-e", f"on run argv\n{script}\nend run", *arguments]


def read(file: Path) -> Window:
    return Window(*json.loads(file.read_text()))


def windows() -> dict[Path, Window]:
    """Those that are open, oldest first."""
    found = []
    for file in (home.home() / "windows").glob("*"):
        with suppress(FileNotFoundError):
            made = file.stat().st_mtime
            if locks.is_held(file):
                found.append((made, file, read(file)))
            elif made < time.time() - 2 * outside.PATIENCE:  # a person has closed it
                file.unlink()
    return {file: window for _, file, window in sorted(found)}


def close(file: Path) -> None:
    with suppress(FileNotFoundError):
        going = file.rename(file.parent.with_name(f"{file.name}.closing"))
        locks.is_held(going, wait=True)
        going.unlink()
