"""Asking a program for something, outside any run. What it starts is the user's, so no keeper ends it."""

import os
import subprocess
from collections.abc import Sequence

from treadle.plan.errors import Trouble

#: macOS may first ask the user for leave.
PATIENCE = 120


def ask(argv: Sequence[str]) -> bytes:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE, cwd="/")
    except subprocess.TimeoutExpired:
        raise Trouble(f"{argv[0]} did not answer") from None
    if done.returncode:
        raise Trouble(f"{argv[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return done.stdout


def leave(argv: Sequence[str]) -> None:
    """Start a program that goes on without us, and without our terminal."""
    nothing = subprocess.DEVNULL
    subprocess.Popen(argv, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)
