"""What the name of a file in a plan's folder says."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple, cast

StepType = Literal["implement", "test", "verify", "review"]
EXTENSIONS = (".md", ".pg")

_DATE = re.compile(
    r"(19|20)\d\d([-_. ]?)(0[1-9]|1[0-2])(\2[0-3]\d)?(?!\d)|[0-3]\d([-_.])[0-3]\d\5(19|20)\d\d(?!\d)"
)
_NUMBERED = re.compile(r"([0-9]+)([A-Z]*|(?<=\d\d)[a-z])(?:[-_. ]+(.*)|$)", re.DOTALL)


class Name(NamedTuple):
    path: Path
    #: `None` where the name does not start with a number.
    order: tuple[int, str, bytes] | None
    #: The name without its number and type.
    words: str
    type: StepType | None = None
    specification: bool = False


def read_name(path: Path) -> Name:
    stem = path.stem
    if _DATE.match(stem) or not (found := _NUMBERED.fullmatch(stem)):
        return Name(path, None, stem)
    order, rest = (int(found[1]), found[2].upper(), os.fsencode(path.name)), found[3] or stem
    if order[0] == 0 and rest.startswith("specification"):
        return Name(path, order, rest, specification=True)
    if typed := re.fullmatch(r"(implement|test|verify|review)-(.+)", rest, re.DOTALL):
        return Name(path, order, typed[2] if typed[1] == "implement" else rest, cast(StepType, typed[1]))
    return Name(path, order, rest, "verify" if rest.startswith("final-verify") else None)


def plan_files(folder: Path) -> list[Path]:
    """The Markdown files at the top of a folder."""
    names = (entry.name for entry in os.scandir(folder) if not entry.is_dir())
    return [folder / name for name in sorted(names) if name.lower().endswith(EXTENSIONS) and name[0] != "."]
