"""Where things are in the state folder."""

import os
from contextvars import ContextVar
from pathlib import Path

from treadle.plan.naming import safe_name
from treadle.process import bell

_SANDBOX = "GREMLINS_SANDBOX_ROOT"
#: An embedded run's own state folder.
private_home: ContextVar[Path | None] = ContextVar("private_home", default=None)


def home() -> Path:
    if private := private_home.get():
        return private
    if chosen := os.environ.get("TREADLE_HOME"):
        return Path(chosen).expanduser().resolve()
    if sandbox := os.environ.get(_SANDBOX):
        return Path(sandbox, "state").resolve()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "treadle").resolve()


def make_home() -> Path:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (ignore := home() / ".gitignore").exists():  # in case it is inside a repository
        ignore.write_text("*\n")
    return home()


def run_folder(run: str) -> Path:
    return home() / "runs" / run


def worktrees(run: str) -> Path:
    in_sandbox = _SANDBOX in os.environ and home() == Path(os.environ[_SANDBOX], "state").resolve()
    return (home().with_name("work") if in_sandbox else home() / "worktrees") / run


def artifacts(run: str, scope: str = "") -> Path:
    return run_folder(run) / (f"artifacts-{safe_name(scope)}" if scope else "artifacts")


def frozen_plan(run: str) -> Path:
    return run_folder(run) / "plan.json"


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


def ring(run: str, word: bytes) -> None:
    """Tell a runner to stop (`!`), or to look at its requests."""
    bell.ring(stop_bell(run), word)
