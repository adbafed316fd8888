"""Starting a plan from a template."""

import os
import shutil
from pathlib import Path

from treadle.api import StrPath
from treadle.api.scaffold import new_packet
from treadle.plan.errors import Problem, Refused, suggest

TEMPLATES = ("baseline-train", "parallel-worktree-train", "packet", "pipeline")
_FOLDER = Path(__file__).with_name("templates")


def new(template: str, path: StrPath) -> Path:
    """Returns the plan's path. Its placeholders must be filled in before it is valid."""
    if template not in TEMPLATES:
        raise Refused(Problem(f"there is no template {template!r}", suggest(template, TEMPLATES)))
    path = Path(path).expanduser()
    if template == "pipeline" and path.suffix.lower() not in (".yaml", ".yml"):
        path = Path(f"{path}.yaml")
    refuse_taken(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if template == "pipeline":
        shutil.copyfile(_FOLDER / "pipeline.yaml", path)
        return path
    if template == "packet":
        new_packet(path.resolve().name, path.resolve().parent, repos={"app": "."})
    # The files are copied without their modes, since an installation may be read-only.
    for file in (_FOLDER / template).rglob("*.md"):
        copy = path / file.relative_to(_FOLDER / template)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return path


def refuse_taken(path: Path) -> None:
    if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
        raise Refused(Problem("it exists already, and is left as it is", "choose another path", str(path)))
