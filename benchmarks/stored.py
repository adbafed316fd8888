"""A journal of many runs."""

from inputs import slices
from project import Project

OWN_RUN = "run = printf('r%05d', :n)"
COPIES = {
    "runs": "id = printf('r%05d', :n), turn = -:n",
    **dict.fromkeys(("sources", "steps", "attempts"), OWN_RUN),
    **dict.fromkeys(("calls", "landings", "events"), f"id = NULL, {OWN_RUN}"),
}


def stored_runs(folder, count):
    """One run is really made. The rest, from `r00001` on, are older copies that have no refs or logs."""
    project = Project(folder, slices(5).files)
    project.run("treadle run plan")
    project.multiply(count, COPIES)
    return project
