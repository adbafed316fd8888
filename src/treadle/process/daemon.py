"""Starting a runner that outlives its terminal."""

import subprocess
import sys
import threading
from collections.abc import Sequence

from treadle.process.keeper import DETACHED_RUNNER


def start_runner(
    request: bytes, under: Sequence[str] = (), *, module: str = DETACHED_RUNNER, locks: Sequence[int] = ()
) -> bytes:
    """Hand a request to a new runner, and return what it writes before it closes its output.

    It holds `locks` from its first moment, under the same descriptors.
    """
    process = subprocess.Popen(
        [*under, sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        pass_fds=locks,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    threading.Thread(target=process.wait, daemon=True).start()  # so that a long-lived host gets no zombie
    with process.stdin:
        process.stdin.write(request)
    with process.stdout:
        return process.stdout.read()
