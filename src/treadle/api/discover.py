"""Discovering a repository's roles and settings. No agent is asked, and no file is overwritten."""

import os
from pathlib import Path
from typing import NamedTuple

from treadle.api import StrPath
from treadle.api.find import project_folder
from treadle.formats.editing import edit_yaml
from treadle.formats.files import Files
from treadle.formats.stacks import Survey
from treadle.plan.errors import Problem, Refused
from treadle.team.roles import discovery
from treadle.team.roles.reviews import write

CONFIG = ".treadle/config.yaml"


class Discovery(NamedTuple):
    roles: list[discovery.Role]
    #: The proposed `verify`, `setup` and `copy`, where there is something to propose.
    settings: dict[str, list[str]]
    #: With `dry_run`, what would be written.
    written: list[str]
    #: What is there already, and is not what would be written: files or, with `settings`, keys.
    differing: list[str]


def discover(*, repo: StrPath | None = None, dry_run: bool = False, settings: bool = False) -> Discovery:
    """Write the role files or, with `settings`, add the proposed keys that the project's config lacks."""
    survey = Survey(root := project_folder(repo))
    roles = discovery.roles(survey)
    proposed = {"verify": survey.checks(), "setup": survey.setup(), "copy": survey.copy()}
    proposed = {key: value for key, value in proposed.items() if value}
    if settings:
        texts, differing = _configured(root, proposed)
    else:
        texts, differing = _missing(root, discovery.files(survey, roles) if roles else {})
        if differing and not dry_run:
            hint = "nothing was written. To start again, move it away; to see the proposals: --dry-run"
            problems = [Problem("it differs from what discover would write", file=path) for path in differing]
            raise Refused(*problems[:-1], problems[-1]._replace(hint=hint))
    for path, text in () if dry_run else texts.items():
        write(root / path, text.encode())
    return Discovery(roles, proposed, list(texts), differing)


def _missing(root: Path, texts: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    def differs(file: Path, text: str) -> bool:
        if not os.path.lexists(file):
            return any(os.path.lexists(folder) and not folder.is_dir() for folder in file.parents)
        return not file.is_file() or file.read_text("utf-8-sig", "replace") != text

    differing = [path for path, text in texts.items() if differs(root / path, text)]
    return {} if differing else {p: text for p, text in texts.items() if not (root / p).exists()}, differing


def _configured(root: Path, proposed: dict[str, list[str]]) -> tuple[dict[str, str], list[str]]:
    files = Files()
    config = files.yaml(path := root / CONFIG)
    if files.problems:
        raise Refused(*files.problems)
    theirs = {key: node.plain() for key in proposed if config and (node := config.get(key))}
    text = before = path.read_bytes().decode() if path.exists() else ""
    try:
        for key in (key for key in proposed if key not in theirs):
            text = edit_yaml(text, [key], put=proposed[key])
    except ValueError as error:
        raise Refused(Problem(str(error), "add it by hand", CONFIG)) from None
    differing = [key for key, value in theirs.items() if proposed[key] not in (value, [value])]
    return {CONFIG: text} if text != before else {}, differing
