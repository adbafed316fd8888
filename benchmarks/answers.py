"""How soon a command answers, in units of P: the time of `python -c pass`."""

from figures import ratio
from inputs import SLEEPING_AGENT, UNTIL_ASLEEP, slices
from project import Project
from stored import stored_runs

ROUNDS = 15


def against_python(project, work, goal, command, shows, times=1, before=":", after=":"):
    ours, python = [], []
    for _ in range(ROUNDS):
        project.run(before)
        ours.append(project.run(f"exec treadle {command}").wall)
        project.expect(shows, times)
        project.run(after)
        python.append(project.run("exec python -c pass").wall)
    return ratio(work, min(ours), min(python), "P", goal)


def reading(folder, size, make, command, shows, goal):
    project = Project(folder, make(size).files)
    yield against_python(project, f"{command}, {size:,} steps", goal, f"{command} plan", shows.format(size))


def status(folder, size):
    yield against_python(stored_runs(folder, size), f"status, {size:,} stored runs", 5, "status", "bed-5")


def listing(folder, size):
    yield against_python(stored_runs(folder, size), f"list, {size:,} stored runs", 5, "list", "passed", size)


def detach(folder, size):
    project, after = Project(folder, slices(size).files, SLEEPING_AGENT), f"{UNTIL_ASLEEP} && treadle stop"
    yield against_python(project, "run --detach", 25, "run plan --detach", "in the background", after=after)


def stop(folder, size):
    project = Project(folder, slices(size).files, SLEEPING_AGENT)
    before = f"treadle run plan --detach && {UNTIL_ASLEEP}"
    yield against_python(project, "stop", 40, "stop", "stopped", before=before)
