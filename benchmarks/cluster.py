"""Runs on a Temporal dev server and workers, all on this machine. They need `temporal` on PATH."""

import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from figures import Figure
from inputs import SLEEPING_AGENT, lane_steps
from project import Project

NAP = 10


@contextmanager
def running(command, folder, env, output):
    folder.mkdir()
    streams = {"stdout": output, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command.split(), cwd=folder, env=env | {"HOME": str(folder)}, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


def on_cluster(project, steps, workers, rounds):
    """The best time of a run on this many workers, each with one job at a time."""
    if not shutil.which("temporal"):
        sys.exit("temporal is not on PATH; install the package temporalio-cli")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    address = f"127.0.0.1:{port}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port} --db-filename state.db"
        stack.enter_context(running(server, folder / "server", project.env, subprocess.DEVNULL))
        health = f"temporal operator namespace describe -n default --address {address}"
        project.run(f"until {health}; do sleep 0.2; done")
        for name in (f"w{number}" for number in range(workers)):
            serve = f"treadle serve --cluster {address} --name {name}"
            env = project.env | {"TREADLE_HOME": str(folder / name / "state")}
            worker = stack.enter_context(running(serve, folder / name, env, subprocess.PIPE))
            if " serves " not in (said := worker.stdout.readline()):
                sys.exit(f"the worker did not start: {said}")
        project.run(f"git init -q --bare {folder}/remote.git")
        command = f"treadle run plan --cluster {address} --remote {folder}/remote.git -j {workers}"
        return min(project.run_afresh(command, steps) for _ in range(rounds))


def scaling(folder, steps):
    project = Project(folder, lane_steps([(f"s{n}", "", NAP) for n in range(steps)]), SLEEPING_AGENT)
    one, four = on_cluster(project, steps, 1, 1), on_cluster(project, steps, 4, 2)
    work = f"{steps} steps of {NAP} s, 4 workers against 1"
    yield Figure(work, f"{one:.1f} s / {four:.1f} s", one / four, "x as fast", at_least=3.4)


def added(folder, steps):
    """A chain of instant steps, in a lane here and on one worker. With a check, each step is two jobs."""
    chain = [(f"s{n}", f"s{n - 1}" if n else "", 0) for n in range(steps)]
    for title, more in {"with no check": "", "with a check": "verify: 'true'\n"}.items():
        project = Project(folder, lane_steps(chain, more), SLEEPING_AGENT)
        here = min(project.run_afresh("treadle run plan -j 2", steps) for _ in range(3))
        there = on_cluster(project, steps, 1, 3)
        basis = f"{there:.2f} s there, {here:.2f} s here"
        yield Figure(f"added to each of {steps} steps {title}", basis, (there - here) / steps * 1000, "ms")
