"""What the name of a file in a plan's folder says."""

import os
import re
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct

StepType = Literal["implement", "test", "verify", "review"]
EXTENSIONS = (".md", ".pg")
_TYPES: dict[str, StepType] = {kind: kind for kind in get_args(StepType)}

_DATE = r"""(?x)
    (?: (19|20)\d\d (?P<a>[-_. ]?) (0[1-9]|1[0-2]) ((?P=a)[0-3]\d)?    # 2024-01-15, 20240115, 2024-01
      | (19|20)\d\d (?P<b>[-_.]) 1?\d (?P=b) [0-3]?\d                  # 2024-1-5
      | [0-3]?\d (?P<c>[-_.]) [0-3]?\d (?P=c) (19|20)\d\d              # 15.1.2024, 01-15-2024
    )(?!\d)"""
_YEAR = re.compile(r"(19|20)\d\d")
_NUMBERED = re.compile(r"([0-9]+(?:\.[0-9]+)*)([A-Z]*|(?<=\d\d)[a-z])(?:[-_. ]+(.*)|$)", re.DOTALL)


class Name(Struct, frozen=True):
    path: Path
    stem: str
    #: `None` where the name does not start with a number.
    order: tuple[tuple[int, ...], str, bytes] | None
    #: The name without its number and type.
    words: str
    type: StepType | None = None
    specification: bool = False


def read_name(path: Path) -> Name:
    stem = path.stem
    if not (found := _NUMBERED.fullmatch(stem)) or (_YEAR.search(stem) and re.match(_DATE, stem)):
        return Name(path, stem, None, stem)
    number, rest = tuple(map(int, found[1].split("."))), found[3] or stem
    order = (number, found[2].upper(), os.fsencode(path.name))
    if number == (0,) and rest.startswith("specification"):
        return Name(path, stem, order, rest, specification=True)
    kind, _, words = rest.partition("-")
    if words and kind in _TYPES:
        return Name(path, stem, order, words if kind == "implement" else rest, _TYPES[kind])
    return Name(path, stem, order, rest, "verify" if rest.startswith("final-verify") else None)


def plan_files(folder: Path, extensions: tuple[str, ...] = EXTENSIONS) -> list[Path]:
    """The Markdown files at the top of a folder."""
    names = [
        entry.name
        for entry in os.scandir(folder)
        if entry.name.lower().endswith(extensions) and not entry.is_dir()
    ]
    return [folder / name for name in sorted(names) if name[0] != "."]
