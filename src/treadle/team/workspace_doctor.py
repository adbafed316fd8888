"""Whether a workspace is fit to be started, and what will contain its run."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from treadle.formats.load import load_plan
from treadle.formats.packets.workspace import Repository, Workspace
from treadle.git.locate import find_root
from treadle.git.repo import Repo
from treadle.journal import workspaces
from treadle.plan.capabilities import CAPABILITIES, RELEASES
from treadle.plan.digest import file_digest
from treadle.plan.errors import Refused, some, suggest
from treadle.process.pool import Pool
from treadle.process.scope import systemd_answers
from treadle.team.workspaces import packet_of, shown


class Checked(NamedTuple):
    id: str
    status: Literal["ok", "warning", "error"]
    summary: str


class Diagnosis(NamedTuple):
    ready: bool
    containment: Literal["systemd_user", "keeper"]
    checks: list[Checked]


async def diagnose(keys: Workspace, planned: workspaces.Prepared) -> Diagnosis:
    checks = list(_requirements(keys))
    space, again = workspaces.read(Path(planned.root)), f"next: treadle workspace prepare {planned.manifest}"
    with Pool() as pool:
        if not space or space.manifest_digest != planned.manifest_digest:
            checks.append(Checked("prepared", "error", f"it has not been prepared as it now is; {again}"))
        else:
            for name, wanted in keys.repositories.items():
                checks += await _clone(pool, space.clone(name), wanted, again)
            checks += _contents(space, again)
    systemd = systemd_answers()
    how = (
        "a systemd scope, and the keeper" if systemd else "the keeper alone: no systemd user manager answers"
    )
    checks.append(Checked("containment", "ok", how))
    ready = all(check.status != "error" for check in checks)
    return Diagnosis(ready, "systemd_user" if systemd else "keeper", checks)


def _requirements(keys: Workspace) -> Iterator[Checked]:
    if wanted := keys.requires.prompt_runner:
        ours = " and ".join(".".join(map(str, release)) for release in RELEASES)
        summary = f"it asks for Prompt Runner {wanted.text}, and treadle stands in for {ours}"
        yield Checked("requires", "ok" if wanted.met else "error", summary)
    for name in (name for name in keys.requires.capabilities if name not in CAPABILITIES):
        yield Checked("requires", "error", f"unknown capability {name!r}; {suggest(name, CAPABILITIES)}")


async def _clone(pool: Pool, root: Path, wanted: Repository, again: str) -> list[Checked]:
    name = f"repo:{root.name}"
    if find_root(root) != root:
        return [Checked(name, "error", f"there is no clone in {root}; {again}")]
    if root.stat().st_uid != os.getuid():
        return [Checked(name, "error", f"{root} belongs to another user")]
    repo = await Repo.open(root, pool)
    if (origin := repo.config.get("remote.origin.url")) != wanted.remote:
        return [Checked(name, "error", shown(f"its origin is {origin}, not {wanted.remote}; {again}"))]
    if repo.git_dir != root / ".git" or (repo.git_dir / "objects/info/alternates").exists():
        return [Checked(name, "error", f"{root} shares objects with another repository; move it away")]
    dirt = sorted(await repo.status())
    summary = f"{root} has uncommitted changes: {some(dirt)}" if dirt else f"{root} is clean"
    return [Checked(name, "warning" if dirt else "ok", summary), *_tools(root / ".tool-versions")]


def _tools(path: Path) -> Iterator[Checked]:
    """Only asdf and mise heed this file, so without them it is just a warning."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    homes = (
        os.environ.get("ASDF_DATA_DIR") or Path.home() / ".asdf",
        os.environ.get("MISE_DATA_DIR") or data / "mise",
    )
    stores = [store for home in homes if (store := Path(home, "installs")).is_dir()]
    for line in path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else ():
        if len(words := line.partition("#")[0].split()) < 2:
            continue
        tool, *versions = words
        names = (tool, {"nodejs": "node", "golang": "go"}.get(tool, tool))  # mise has its own for these
        places = (
            store / name / version.replace("ref:", "ref-")
            for store in stores
            for name in names
            for version in versions
        )
        if any(v == "system" or v.startswith("path:") for v in versions) or any(map(Path.exists, places)):
            yield Checked(f"tool:{tool}", "ok", " ".join(words))
        else:
            summary = f"{path} asks for {' '.join(words)}, which neither asdf nor mise has installed"
            yield Checked(f"tool:{tool}", "error" if stores else "warning", summary)


def _contents(space: workspaces.Prepared, again: str) -> Iterator[Checked]:
    for name, built in space.artifacts.items():
        path = space.artifact(name)
        if os.access(path, os.X_OK) and file_digest(path) == built:
            yield Checked(f"artifact:{name}", "ok", str(path))
        else:
            yield Checked(f"artifact:{name}", "error", f"{path} is not what was built; {again}")
    if not space.packet:
        return
    try:
        # Its other problems may depend on the flags of a start, which reports them.
        problems = load_plan([packet_of(space, None)], Path(space.root), {})[1]
        problems = [problem for problem in problems if problem.kind in ("workspace", "unknown_artifact")]
    except Refused as refused:
        problems = list(refused.problems)
    yield from [Checked("packet", "error", str(p)) for p in problems] or [
        Checked("packet", "ok", space.packet)
    ]
