"""A project's settings, for what has no plan to load them with."""

from collections.abc import Mapping
from pathlib import Path

from treadle.formats import promptgrinder
from treadle.formats.files import Files
from treadle.formats.project import Project
from treadle.formats.settings import read_config, read_flags
from treadle.plan.errors import Refused


def read_project(root: Path, flags: Mapping[str, object] = {}) -> Project:
    """What is wrong with the settings is in its `files.problems`."""
    files = Files()
    given = read_flags(files, {key: value for key, value in flags.items() if value is not None})
    return Project(files, root, root.name, read_config(files, root, folder=True), given)


def sound_project(root: Path, flags: Mapping[str, object] = {}) -> Project:
    """Raises `Refused` for a bad setting."""
    if problems := (project := read_project(root, flags)).files.problems:
        raise Refused(*problems)
    return project


def promptgrinders(root: Path) -> promptgrinder.Settings:
    """That tool's own. Their problems are found when a plan loads."""
    return promptgrinder.merged(Files(), root)
