"""Times runs on a Temporal dev server and workers, all on this machine. Usage: cluster.py [ROW...]

It needs the extra treadle[cluster], and `temporal` on PATH. Times are as in speed.py.
"""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from speed import SLEEPING_AGENT, TREADLE, Bench, lane_steps

STEPS = 16
NAP = 10


@contextmanager
def running(argv, folder, env, **streams):
    folder.mkdir()
    with subprocess.Popen(argv, cwd=folder, env=env | {"HOME": str(folder)}, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


def on_cluster(bench, workers, rounds):
    """The best time of a run on this many workers, each with one job at a time."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    address = f"127.0.0.1:{port}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    heard = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port} --db-filename state.db"
        stack.enter_context(running(server.split(), folder / "server", bench.env, **quiet))
        health = ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", address]
        while subprocess.run(health, env=bench.env, **quiet).returncode:
            time.sleep(0.2)
        for name in (f"w{number}" for number in range(workers)):
            serve = [TREADLE, "serve", "--cluster", address, "--name", name]
            worker = stack.enter_context(running(serve, folder / name, bench.env, **heard))
            if " serves " not in (said := worker.stdout.readline()):
                sys.exit(f"the worker did not start: {said}")
        bench.shell("git init -q --bare remote.git", folder)
        flags = f"--cluster {address} --remote {folder}/remote.git -j {workers}"
        return min(bench.treadle(flags) for _ in range(rounds))


def scaling(folder):
    bench = Bench(folder, 200, lane_steps([(f"s{n}", "", NAP) for n in range(STEPS)]), SLEEPING_AGENT)
    one, four = on_cluster(bench, 1, 1), on_cluster(bench, 4, 2)
    print(f"{STEPS} steps of {NAP} s: 1 worker {one:.1f} s, 4 workers {four:.1f} s = {one / four:.2f} x")
    return one / four >= 3.4


def added(folder):
    """A chain of instant steps, in a lane here and on one worker. With a check, each step is two jobs."""
    chain = lane_steps([(f"s{n}", f"s{n - 1}" if n else "", 0) for n in range(STEPS)])
    checked = {name: text.replace("env:", "verify: 'true'\nenv:") for name, text in chain.items()}
    for title, steps in {"with no check": chain, "with a check": checked}.items():
        (place := folder / title.replace(" ", "-")).mkdir()
        bench = Bench(place, 200, steps, SLEEPING_AGENT)
        here, there = min(bench.treadle("-j 2") for _ in range(3)), on_cluster(bench, 1, 3)
        more = (there - here) / STEPS * 1000
        print(
            f"{STEPS} steps {title}: {here:.2f} s here, {there:.2f} s there = {more:.0f} ms more an attempt"
        )
    return True


ROWS = {"scaling": scaling, "added": added}

if __name__ == "__main__":
    if not shutil.which("temporal"):
        sys.exit("temporal is not on PATH; install the package temporalio-cli, from conda-forge")
    for row in sys.argv[1:] or ROWS:
        with tempfile.TemporaryDirectory() as scratch:
            if not ROWS[row](Path(scratch)):
                sys.exit(f"{row}: the goal was missed")
