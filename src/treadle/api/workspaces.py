"""Workspaces. Each function takes a workspace's manifest or its id; left out, the current folder's."""

from pathlib import Path
from typing import Any, Unpack

from treadle.api import StrPath
from treadle.api.detach import detach
from treadle.api.find import find_workspace
from treadle.api.options import Options
from treadle.api.waiting import wait_for
from treadle.formats.packets.workspace import Workspace, read_workspace
from treadle.journal import statuses, workspaces
from treadle.journal.database import connect
from treadle.journal.records import RunStatus
from treadle.journal.workspaces import Prepared
from treadle.plan.errors import Problem, Refused
from treadle.team import workspaces as spaces
from treadle.team.workspace_doctor import Diagnosis, diagnose


def _read(workspace: StrPath | None) -> tuple[Workspace, Prepared]:
    if workspace and (path := Path(workspace).expanduser()).is_file():
        return read_workspace(path)
    with connect() as db:
        return read_workspace(Path(find_workspace(db, workspace).manifest))


def plan_workspace(workspace: StrPath | None = None) -> dict[str, Any]:
    """What `prepare_workspace` would make. Nothing is written."""
    keys, space = _read(workspace)
    repositories = {
        name: {
            "path": str(space.clone(name)),
            "from": spaces.shown(spaces.cloned_from(repo)),
            "remote": spaces.shown(repo.remote),
            "ref": repo.ref,
        }
        for name, repo in keys.repositories.items()
    }
    places = {key: getattr(space, key) for key in ("id", "manifest", "root", "runtime_root", "packet")}
    artifacts = {one.id: str(space.artifact(one.id)) for one in keys.contracts.artifacts}
    return {**places, "repositories": repositories, "artifacts": artifacts}


def prepare_workspace(workspace: StrPath | None = None) -> Prepared:
    """Make the clones or fast-forward them, build the artifacts, and register the id."""
    keys, space = _read(workspace)
    with connect(create=True) as db:
        return wait_for(spaces.prepare(db, keys, space))


def check_workspace(workspace: StrPath | None = None) -> Diagnosis:
    return wait_for(diagnose(*_read(workspace)))


def list_workspaces() -> list[tuple[Prepared, RunStatus | None]]:
    """Each prepared workspace, with its latest run."""
    with connect() as db:
        found = ((space, workspaces.latest_run(db, space)) for space in workspaces.every(db))
        return [(space, statuses.run(db, run) if run else None) for space, run in found]


def import_state(workspace: StrPath | None, packet: StrPath, *, source: StrPath | None = None) -> list[str]:
    """Count the prompts that were completed in a packet's own folder. Returns their ids."""
    with connect() as db:
        space, folder = find_workspace(db, workspace), Path(packet).expanduser().resolve()
        return spaces.import_state(db, space, folder, Path(source).expanduser() if source else None)


def ready_workspace(workspace: StrPath | None = None) -> Prepared:
    """Raises `Refused` with the errors that the doctor finds."""
    with connect() as db:
        space = find_workspace(db, workspace)
    if errors := [check for check in check_workspace(space.manifest).checks if check.status == "error"]:
        raise Refused(*(Problem(check.summary, file=check.id) for check in errors))
    return space


def start_workspace(
    name: StrPath | None = None, packet: StrPath | None = None, **options: Unpack[Options]
) -> RunStatus:
    """Run its packet in the background, if the doctor finds no error."""
    space = ready_workspace(name)
    options["workspace"] = space.root
    return detach(spaces.packet_of(space, packet), **options)
