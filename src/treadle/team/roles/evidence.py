"""What an advisor is shown: the roles, and excerpts of the repository's build files, CI and docs."""

import re
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from treadle.checks.patterns import fixed_start
from treadle.formats.files import Files
from treadle.formats.stacks import Survey
from treadle.formats.stacks.tables import RUNNERS
from treadle.formats.values import Slug
from treadle.plan.digest import file_digest
from treadle.plan.errors import Problem, Refused
from treadle.team.roles import PROJECT, role_file
from treadle.team.roles.discovery import overview

MAX_BYTES, MAX_EXCERPT = 256 << 10, 16 << 10
OVERVIEW, FOLDERS = "(overview)", "(folders)"
_GUIDES = "README* CONTRIBUTING* AGENTS.md CLAUDE.md"
_MORE = "tox.ini noxfile.py Dockerfile* *compose*.y*ml *.md docs/*.md docs/*.rst doc/*.md"


class _Runtime(Struct, frozen=True):
    tolerant: ClassVar = True
    preferred: str = ""


class Advisable(Struct, frozen=True):
    """The keys of a role that advice may change, as they are written."""

    tolerant: ClassVar = True
    name: str = ""
    description: str = ""
    runtime: _Runtime = _Runtime()
    technology: tuple[str, ...] = ()
    allowed_paths: tuple[str, ...] = ()
    quality_gates: tuple[str, ...] = ()


class _Project(Struct, frozen=True):
    tolerant: ClassVar = True
    roles: tuple[Slug, ...] = ()


class Evidence:
    def __init__(self, root: Path) -> None:
        files = Files()
        self.roles: dict[str, Advisable] = {}
        for name in files.reader(root / PROJECT).over(_Project(), files.yaml(root / PROJECT)).roles:
            if not (path := root / role_file(name)).exists():
                files.reader(root / PROJECT).problem(0, f"the role {name!r} has no file {role_file(name)}")
            self.roles[name] = files.reader(path).over(Advisable(), files.yaml(path))
        if files.problems or not self.roles:
            raise Refused(
                *files.problems or [Problem(f"{PROJECT} lists no roles", "make some: treadle discover")]
            )
        self.excerpts = _excerpts(Survey(root))
        #: Taken now, since a file may change while the advisor thinks.
        self.digests = {path: file_digest(root / path) for path in (*self.role_files, *self.excerpts)}
        self._words = " ".join(" ".join([*self.excerpts, *self.excerpts.values()]).split())

    @property
    def role_files(self) -> list[str]:
        return [PROJECT, *map(role_file, self.roles)]

    def shows(self, field: str, value: str) -> bool:
        """Whether a technology, a gate or a path appears, as whole words. Of a pattern, its folder must."""
        if field == "allowed_paths":
            value = fixed_start(value) or value
            if not re.search(r"\w", value):  # any Markdown has a `**`
                return False
            if f"{value}/" in self.excerpts[FOLDERS].splitlines():
                return True
        words = re.escape(" ".join(value.split()))
        forms = {"allowed_paths": rf"(?<![\w./-])(\./)?{words}", "technology": rf"(?i)(?<!\w){words}"}
        if field == "allowed_paths" and not re.search(r"[./]", value):  # a folder, and not just a word
            return bool(re.search(rf"{forms[field]}/", self._words)) or value in self.excerpts
        return bool(re.search(forms.get(field, rf"(?<![\w-]){words}") + r"(?![\w-])", self._words))


def _excerpts(survey: Survey) -> dict[str, str]:
    """The most telling files come first, since the room may run out."""
    tree = survey.tree
    folders = sorted((folder for folder in tree.folders if folder), key=lambda folder: folder.count("/"))
    every = dict.fromkeys(f"{folder.rsplit('/', up)[0]}/" for folder in folders for up in (2, 1, 0))
    found = {
        OVERVIEW: overview(survey),
        FOLDERS: "\n".join(name for name in every if not name.startswith(".prompt")),
    }
    builds = [path for part in survey.parts for path in tree.find(part.folder, part.stack.manifests)]
    runners = tree.find("", " ".join(rule.files for rule in RUNNERS))
    guides, more = tree.find("", _GUIDES), tree.find("", _MORE)
    paths = (*runners, *builds[:20], *guides, *survey.ci_files[:20], *builds, *more)
    own_path = re.compile(rf"(?<![\w.-]){re.escape(str(tree.root))}(?![\w-])")
    excerpts, room = {}, MAX_BYTES
    for path in dict.fromkeys((*found, *paths)):
        text = own_path.sub(".", found.get(path) or tree.text(path))
        data = text.encode()[: min(room, MAX_EXCERPT)]
        if path in found or (data and b"\0" not in data):
            excerpts[path] = data.decode(errors="ignore")
            room -= len(data)
    return excerpts
