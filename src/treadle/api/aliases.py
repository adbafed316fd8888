"""Links by which treadle answers to the names of the tools that it replaces."""

import os
import shutil
import sysconfig
from pathlib import Path
from typing import Literal, NamedTuple

from treadle.api import StrPath
from treadle.plan.capabilities import TOOLS
from treadle.plan.errors import Problem, Refused


class Alias(NamedTuple):
    path: str
    #: `present`: it was ours already. `taken`: something else is there, and was left alone.
    state: Literal["made", "planned", "present", "taken"]
    #: Another program of that name on PATH.
    rival: str | None

    def __str__(self) -> str:
        said = {"made": "is now a link", "planned": "would be a link", "present": "is a link already"}
        text = f"{self.path} {said.get(self.state, 'is something else, and was left alone')}"
        return f"{text}; {self.rival} is on PATH too, and the earlier one wins" if self.rival else text


def make_aliases(folder: StrPath | None = None, *, dry_run: bool = False) -> list[Alias]:
    """Link each tool's name to treadle, by default beside it. Nothing is ever overwritten."""
    if not (found := shutil.which("treadle") or shutil.which("treadle", path=sysconfig.get_path("scripts"))):
        raise Refused(Problem("the treadle command was not found", "put its folder on PATH"))
    program = Path(found).absolute()
    links = [Path(folder or program.parent).expanduser() / name for name in TOOLS]
    return [Alias(str(link), _link(link, program, dry_run), _rival(link, program)) for link in links]


def _link(link: Path, program: Path, dry_run: bool) -> Literal["made", "planned", "present", "taken"]:
    if os.path.lexists(link):
        return "present" if os.path.realpath(link) == os.path.realpath(program) else "taken"
    if dry_run:
        return "planned"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(program)
    return "made"


def _rival(link: Path, program: Path) -> str | None:
    found = (shutil.which(link.name, path=folder) for folder in os.get_exec_path())
    known = {os.path.realpath(link), os.path.realpath(program)}
    return next((path for path in found if path and os.path.realpath(path) not in known), None)
