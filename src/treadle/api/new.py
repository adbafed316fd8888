"""Starting a plan from a template."""

import os
import shutil
from pathlib import Path

from treadle.api.options import StrPath
from treadle.api.scaffold import new_packet, new_prompt
from treadle.plan.errors import Problem, Refused, suggest

TEMPLATES = ("baseline-train", "parallel-worktree-train", "packet", "pipeline")
_FOLDER = Path(__file__).with_name("templates")


def new(template: str, path: StrPath) -> Path:
    """Returns the plan's path. Its placeholders must be filled in before it is valid."""
    if template not in TEMPLATES:
        raise Refused(Problem(f"there is no template {template!r}", suggest(template, TEMPLATES)))
    path = Path(path).expanduser()
    if template == "pipeline" and path.suffix != ".yaml":
        path = Path(f"{path}.yaml")
    refuse_taken(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if template == "pipeline":
        shutil.copyfile(_FOLDER / "pipeline.yaml", path)
    elif template == "packet":
        packet = new_packet(path.resolve().name, path.resolve().parent, repos={"app": "."})
        new_prompt("01", packet, name="First change", template=str(_FOLDER / "packet.prompt.md"))
    else:
        path.mkdir(exist_ok=True)
        for file in (_FOLDER / template).iterdir():
            shutil.copyfile(file, path / file.name)
    return path


def refuse_taken(path: Path) -> None:
    if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
        raise Refused(Problem("it exists already, and is left as it is", "choose another path", str(path)))
