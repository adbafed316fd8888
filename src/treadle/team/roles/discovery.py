"""The roles that a survey of a repository suggests, and the files that hold them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from posixpath import dirname, join, splitext
from typing import NamedTuple

from treadle.checks.patterns import matcher
from treadle.formats.editing import dump
from treadle.formats.stacks import Part, Survey
from treadle.formats.stacks.tables import AREAS
from treadle.formats.stacks.tree import upwards
from treadle.formats.values import pattern
from treadle.team.roles import FOLDER, PROJECT, role_file

#: By the last word of a role's id.
_DUTIES = {
    "feature": "Builds features and fixes faults in the {} code, with their tests.",
    "ui": "Builds the screens and the behaviour of the {} app, with their tests.",
    "test": "Writes and maintains the {} tests, and leaves the code under test alone.",
    "sonar": "Fixes what static analysis finds in the {} code, without changing behaviour.",
    "infrastructure": "Maintains how the project is packaged and deployed.",
    "ci": "Maintains the pipelines that build, test and release the project.",
    "documentation": "Keeps the documentation true to the code.",
}

_NOT_CODE = re.compile(r"\.|docs/|doc/(.*/)?(conf\.py|_.*)$")

_TEMPLATE = """\
---
# Copy this into a plan's folder as 10-implement-NAME.pg. Slices that run side by side need different paths.
{keys}---
Say what must be true when this slice is done.
"""


class Role(NamedTuple):
    id: str
    name: str
    description: str
    technology: list[str]
    allowed_paths: list[str]
    quality_gates: list[str]


def roles(survey: Survey) -> list[Role]:
    """The parts of one stack share its roles. A role with no paths would allow all, and is left out."""
    found: dict[str, Role] = {}
    for name, stack, paths, technology, gates in (*_of_parts(survey), *_of_areas(survey)):
        if paths := _valid(paths):
            title = "CI" if name == "ci" else name.capitalize().replace("-ui", " UI").replace("-", " ")
            duty = _DUTIES[name.rpartition("-")[2]].format(stack)
            role = found.setdefault(name, Role(name, title, duty, [], [], []))
            for known, more in zip(role[3:], (technology, paths, gates), strict=True):
                known += [item for item in dict.fromkeys(more) if item and item not in known]
    return [role._replace(allowed_paths=_outermost(role.allowed_paths)) for role in found.values()]


def files(survey: Survey, found: list[Role]) -> dict[str, str]:
    """The text of each file, by its path."""
    slice_keys = {
        "id": "name-this-slice",
        "role": found[0].id,
        "lane": "name-this-lane",
        "priority": 1,
        "context_mode": "fresh",
        "depends_on": [],
        "allowed_paths": found[0].allowed_paths[:1],
        "verify": survey.checks(),
    }
    return {
        PROJECT: dump({"name": survey.tree.root.name, "roles": [role.id for role in found]}),
        **{role_file(role.id): dump(role._asdict()) for role in found},
        f"{FOLDER}/context/repository.md": overview(survey),
        f"{FOLDER}/templates/parallel-slice-template.pg": _TEMPLATE.format(keys=dump(slice_keys)),
    }


def overview(survey: Survey) -> str:
    lines = ["# The repository", "", "What `treadle discover` found. Commands start at the root.", ""]
    for part in survey.parts:
        lines.append(f"- `{part.folder or '.'}`: {', '.join(survey.technology(part))}")
        lines += (f"  - `{gate}`" for gate in survey.gates(part))
    for area, _, paths, technology, gates in _of_areas(survey):
        lines.append(f"- {area}: {', '.join(filter(None, [*technology, *(f'`{p}`' for p in paths)]))}")
        lines += (f"  - `{gate}`" for gate in gates if gate)
    return "\n".join([*lines, ""])


#: A role's id, its stack's name, and its paths, technology and gates.
_Share = tuple[str, str, list[str], list[str], list[str]]


def _of_parts(survey: Survey) -> Iterator[_Share]:
    for part, inside in _contents(survey).items():
        stack, endings = part.stack, tuple(part.stack.sources.split())
        sources = [path for path in inside if path.endswith(endings) and not _NOT_CODE.match(path)]
        if not sources:  # a manifest for tools, or one that only lists a workspace's members
            continue
        tests = _needed(stack.tests.split(), inside) or stack.tests.split()[:1]
        places = (f"{p.partition('/')[0]}/**" if "/" in p else f"*{splitext(p)[1]}" for p in sources)
        extras = _needed(f"{stack.manifests} {stack.extras}".split(), inside)
        # A step must be able to add the first test, too.
        code = ["**"] if part.folder else [*sorted({*places, *(t for t in tests if t[0] != "*")}), *extras]
        for name in stack.roles.split():
            paths = [join(part.folder, path) for path in (tests if name.endswith("-test") else code)]
            yield name, stack.name, paths, survey.technology(part), survey.gates(part)


def _of_areas(survey: Survey) -> Iterator[_Share]:
    for name, signs in AREAS.items():
        seen = {sign: found for sign in signs if (found := survey.tree.matching(sign.patterns))}
        patterns = [word for sign in seen for word in sign.patterns.split()]
        if paths := _needed(patterns, [path for found in seen.values() for path in found]):
            yield name, "", paths, [sign.technology for sign in seen], [sign.gate for sign in seen]


def _contents(survey: Survey) -> dict[Part, list[str]]:
    """Each part's files, from its own folder. A file belongs to the nearest manifest of each kind."""
    here: dict[str, dict[str, list[str]]] = {}
    contents = {
        part: here.setdefault(part.folder, {}).setdefault(part.stack.manifests, []) for part in survey.parts
    }
    for path in survey.tree.files:
        owners = reversed(upwards(dirname(path)))
        nearest = {kind: folder for folder in owners for kind in here.get(folder, ())}
        for kind, folder in nearest.items():
            here[folder][kind].append(path.removeprefix(join(folder, "")))
    return contents


def _needed(patterns: Iterable[str], paths: list[str]) -> list[str]:
    """The patterns that match a path which no earlier one does."""
    needed = []
    for candidate in patterns:
        matches = matcher((candidate,))
        if len(rest := [path for path in paths if not matches(path)]) < len(paths):
            needed.append(candidate)
            paths = rest
    return needed


def _outermost(paths: list[str]) -> list[str]:
    folders = {path.removesuffix("/**") for path in paths if path.endswith("/**")}
    return [path for path in paths if folders.isdisjoint(upwards(dirname(path.removesuffix("/**"))))]


def _valid(paths: list[str]) -> list[str]:
    """A folder may have a name that no pattern can hold, such as `{a,b}`."""
    valid = []
    for path in paths:
        with suppress(ValueError):
            valid.append(pattern(path))
    return valid
