"""A transient systemd scope, for a runner to live in."""

import os
import subprocess

#: A scope, unlike a service, keeps the caller's environment and pipes, so no secret goes on a command line.
_SCOPE = ("systemd-run", "--user", "--scope", "--collect", "--quiet")


def systemd_answers() -> bool:
    try:
        done = subprocess.run(
            [*_SCOPE, "--", "true"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return not done.returncode


def in_scope(name: str) -> list[str]:
    """The words that start a command in a new scope; none where no user manager answers."""
    return [*_SCOPE, f"--unit=treadle-{name}-{os.urandom(3).hex()}", "--"] if systemd_answers() else []
