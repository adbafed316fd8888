"""A packet's manifest, under its profile, and the repositories that it names."""

import os
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from treadle.formats.files import Document, Files
from treadle.formats.packets.binding import Binding
from treadle.formats.packets.keys import INERT_KEYS, Manifest, Repo, Shared
from treadle.formats.schema import Reader, keys_of, only
from treadle.git.locate import find_root
from treadle.plan.errors import Problem
from treadle.plan.model import Finding
from treadle.plan.naming import MANIFEST
from treadle.plan.nodes import Node

S = TypeVar("S", bound=Struct)
Layer = tuple[Reader, Node | None]


def config_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("PROMPT_RUNNER_CONFIG_HOME") or "~/.config/prompt_runner"))


def front_matter(files: Files, path: Path) -> Document | None:
    """`None` where the file is absent, or has been reported as bad."""
    files.sources[str(path)] = None
    return files.documents([path], aliases=True)[0] if path.exists() else None


def default_profile(files: Files) -> str:
    config = front_matter(files, config_home() / "config.md")
    named = config and config.given.get("default_profile")
    return named.value if named and isinstance(named.value, str) else "codex-default"


def over(base: S, reader: Reader, node: Node | None) -> S:
    """A model or an effort that a lower layer set for another provider does not carry over."""
    if node and (new := node.get("provider")) and isinstance(base, Shared) and base.provider:
        same = str(new.value).partition("_")[0] == str(base.provider.node.value).partition("_")[0]
        base = base if same or not new.value else replace(base, model=None, reasoning_effort=None)
    return reader.over(base, node, "the front matter")


def read_layers(files: Files, folder: Path) -> tuple[Manifest, list[Layer]]:
    """The manifest's own keys, and the layers under every prompt, lowest first."""
    document = front_matter(files, folder / MANIFEST)
    reader, front = files.reader(folder / MANIFEST), document.front if document else None
    if document and front is None:
        reader.problem(1, "the manifest has no front matter", "its keys go between two --- lines, at the top")
    named = front and front.get("profile")
    name = named.value if named and isinstance(named.value, str) else default_profile(files)
    path = config_home() / "profiles" / f"{name}.md"
    profile = front_matter(files, path)
    if named and not path.exists():
        reader.warn(
            named.line, f"the profile {name!r} does not exist, and counts as empty", f"it would be {path}"
        )
    layers: list[Layer] = [(files.reader(path), None), (reader, front)]
    if profile and profile.front and isinstance(profile.front.value, dict):
        # A key in the manifest replaces the profile's whole.
        own = {key: node for key, node in profile.front.value.items() if not (front and front.get(key))}
        if front and front.get("provider") and (theirs := profile.front.get("provider")):
            own["provider"] = theirs  # only so that `over` can tell whether its model still applies
        layers[0] = (profile.reader, Node(own))
    manifest = Manifest(diff="stat")
    for its_reader, node in layers:
        manifest = its_reader.over(manifest, only(node, Manifest))
    for key in ("provider", "model"):
        if value := os.environ.get(variable := f"PROMPT_RUNNER_{key.upper()}"):
            layers.insert(key == "model" and len(layers) > 2, (files.reader(variable), Node.of({key: value})))
    return manifest, [(its_reader, _for_prompts(node)) for its_reader, node in layers]


def _for_prompts(node: Node | None) -> Node | None:
    """Without the keys that are the manifest's own, or that are ignored without being mistakes."""
    if node is None or not isinstance(node.value, dict):
        return node
    others = {*keys_of(Manifest), *INERT_KEYS, "template"}
    return Node({key: item for key, item in node.value.items() if key not in others}, node.line)


class Repos(NamedTuple):
    #: The git repositories, the default one first.
    roots: dict[str, Path]
    #: For each name in the manifest: its repository, and its folder in that.
    places: dict[str, tuple[str, str]]
    default: str
    unready: list[Problem]
    findings: list[Finding]


def read_repos(manifest: Manifest, folder: Path, reader: Reader, binding: Binding | None = None) -> Repos:
    given = manifest.repos
    listed = (
        [replace(repo, name=name) for name, repo in given.items()] if isinstance(given, dict) else list(given)
    )
    if any(not repo.name or repo.name == "packet" for repo in listed):
        reader.problem(0, "each of 'repos' needs a name, and that cannot be 'packet'")
    listed = sorted(listed, key=lambda repo: repo.name or "") or [Repo(folder.name, ".", default=True)]
    if binding and (given or not folder.is_relative_to(binding.space.root)):
        listed = [binding.repo(repo, reader) for repo in listed]
    flagged = [repo for repo in listed if repo.default]
    default = (flagged or listed)[0]
    found = Repos({}, {}, default.name or "", [], [])
    if len(flagged) != 1 or not given:
        kind = "multiple_default_repos" if len(flagged) > 1 else "no_default_repo"
        found.findings.append(
            Finding(kind, "note", None, reader.file, f"the default repository is {default.name}")
        )
    for repo in (default, *(repo for repo in listed if repo is not default)):
        name, path = repo.name or "", (folder / os.path.expanduser(repo.path or ".")).resolve()
        root = find_root(path) if path.is_dir() else None
        if flaw := _flaw(repo, path, root):
            found.unready.append(
                Problem(f"the repository {name!r} {flaw[1]}", None, reader.file, kind=flaw[0])
            )
        root = root or path
        known = next((key for key, other in found.roots.items() if other == root), None)
        key = known or (name if path == root else f"{root.name}@{len(found.roots)}")
        found.roots[key], found.places[name] = root, (key, str(path.relative_to(root)))
    return found


def _flaw(repo: Repo, path: Path, root: Path | None) -> tuple[str, str] | None:
    if not repo.path:
        return "missing_path", "has no path"
    if not path.exists():
        return "path_not_found", f"is not at {path}"
    if not path.is_dir():
        return "not_a_directory", f"is a file: {path}"
    if not root:
        return "not_git_repo", f"is not in git: {path}; run git init there, or name another under 'repos'"
    return None
