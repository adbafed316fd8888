"""Where things are in the state folder."""

import os
from contextvars import ContextVar
from pathlib import Path

from treadle.plan.naming import safe_name

#: An embedded run's own state folder.
private_home: ContextVar[Path | None] = ContextVar("private_home", default=None)


def home() -> Path:
    if private := private_home.get():
        return private
    if chosen := os.environ.get("TREADLE_HOME"):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "treadle").resolve()


def make_home() -> Path:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (ignore := home() / ".gitignore").exists():  # in case it is inside a repository
        ignore.write_text("*\n")
    return home()


def run_folder(run: str) -> Path:
    return home() / "runs" / run


def worktrees(run: str) -> Path:
    return home() / "worktrees" / run


def control_folder(run: str, step: str) -> Path:
    return run_folder(run) / "control" / safe_name(step)


def live_lock(run: str) -> Path:
    """Held by the runner alone, for as long as it lives."""
    return run_folder(run) / "live.lock"


def keepers_lock(run: str) -> Path:
    """Held until everything that the run started is gone."""
    return run_folder(run) / "keepers.lock"


def stop_bell(run: str) -> Path:
    """A named pipe on which the runner listens. No process id is ever stored or signalled."""
    return run_folder(run) / "stop.fifo"


def write_crash_report(text: str) -> Path:
    path = make_home() / f"crash-{os.urandom(4).hex()}.txt"
    path.write_text(text, errors="backslashreplace")
    return path
