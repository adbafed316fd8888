"""Writing the files of packets. Nothing here overwrites a file that a person may have edited."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from treadle.api import StrPath
from treadle.api.plans import load
from treadle.formats import editing
from treadle.formats.files import Files
from treadle.formats.packets import manifest
from treadle.formats.packets.keys import Manifest, Shared, prompt_id
from treadle.formats.packets.prompts import prompt_files
from treadle.formats.schema import Invalid
from treadle.formats.settings import Agent
from treadle.plan import clauses
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.naming import MANIFEST
from treadle.plan.nodes import Node

_TOOLS = {"permission_mode": "bypass", "allowed_tools": ["Read", "Edit", "Write", "Bash"]}
_PROFILES: dict[str, dict[str, Any]] = {
    "codex-default": {"provider": "codex", "model": "gpt-5.6-luna", "reasoning_effort": "xhigh"}
    | {"cli_confirmation": "require", **_TOOLS},
    "simulated-default": {"provider": "simulated", "model": "simulated-demo", "reasoning_effort": "low"}
    | {"cli_confirmation": "off", **_TOOLS}
    | {"recovery": {"retry": {"base_delay_ms": 0, "max_delay_ms": 0, "jitter": False}}},
}
_BUILT_IN = Path(manifest.__file__).with_name("templates")
_CHECKLIST_MARK = "# Checklist "


class Synced(NamedTuple):
    written: list[Path]
    warnings: list[str]


def init(default_profile: str = "codex-default") -> list[Path]:
    """Make the config home and its two profiles. Returns the files that were not there yet."""
    home = manifest.config_home()
    files = {home / "config.md": _document({"default_profile": default_profile}, "Settings for packets.")}
    files |= {
        home / "profiles" / f"{name}.md": _document(keys, f"The profile {name}.")
        for name, keys in _PROFILES.items()
    }
    (home / "templates").mkdir(parents=True, exist_ok=True)
    return [_create(path, text) for path, text in files.items() if not path.exists()]


def profiles() -> list[str]:
    return sorted(path.stem for path in (manifest.config_home() / "profiles").glob("*.md"))


def templates(packet: StrPath = ".") -> dict[str, Path]:
    """Each by name. The packet's own win over the home's, and those over the built-in ones."""
    folders = (_BUILT_IN, manifest.config_home() / "templates", Path(packet, "templates"))
    return {
        path.name.removesuffix(".prompt.md"): path for f in folders for path in sorted(f.glob("*.prompt.md"))
    }


def new_profile(name: str, **keys: object) -> Path:
    """`keys` are a manifest's. It starts from the values of `codex-default`."""
    start = dict(_PROFILES["codex-default"])
    if keys.get("provider", "codex") != "codex":
        del start["model"], start["reasoning_effort"]
    path = manifest.config_home() / "profiles" / f"{_file_name(name)}.md"
    return _create(path, _document(_checked(start | keys), f"The profile {name}."))


def new_packet(
    name: str,
    root: StrPath = ".",
    *,
    repos: Mapping[str, StrPath] = {},
    default_repo: str | None = None,
    **keys: object,
) -> Path:
    """Returns the packet's folder. `keys` go into its manifest."""
    folder = Path(root).expanduser().resolve() / _file_name(name)
    if default_repo and default_repo not in repos:
        cause = f"the default repository {default_repo!r} is not among the repos"
        raise Refused(Problem(cause, suggest(default_repo, repos)))
    default = default_repo or next(iter(repos), None)
    listed = {repo: _repo(folder, path, repo == default) for repo, path in repos.items()}
    front = _checked({"name": name, **keys, **({"repos": listed} if listed else {})})
    _create(
        folder / MANIFEST,
        _document(front, f"# {name}\n\nThis text is for people. The prompts are in `prompts/`."),
    )
    (folder / "prompts").mkdir(exist_ok=True)
    return folder


def add_repo(name: str, path: StrPath, packet: StrPath = ".", *, default: bool = False) -> Path:
    folder, found = _manifest(packet)
    listed = found.repos if isinstance(found.repos, dict) else {repo.name: repo for repo in found.repos}
    if name in listed:
        raise Refused(Problem(f"the packet has a repository {name!r} already", file=str(folder / MANIFEST)))
    text, entry = (folder / MANIFEST).read_bytes().decode(), _repo(folder, path, default or not listed)
    flagged = [other for other, repo in listed.items() if repo.default and default]
    if isinstance(found.repos, dict) or not listed:
        for other in flagged:
            text = editing.edit(text, ["repos", str(other), "default"])
        text = editing.edit(text, ["repos", name], put=entry)
    elif flagged:
        others = [{"name": other, "path": repo.path} for other, repo in listed.items()]
        text = editing.edit(text, ["repos"], put=[*others, {"name": name, **entry}])
    else:
        text = editing.edit(text, ["repos"], append={"name": name, **entry})
    (folder / MANIFEST).write_bytes(text.encode())
    return folder / MANIFEST


def new_prompt(
    id: str,
    packet: StrPath = ".",
    *,
    name: str | None = None,
    phase: int = 1,
    targets: Sequence[str] = (),
    commit: str | None = None,
    template: str | None = None,
) -> Path:
    folder, found = _manifest(packet)
    try:
        id = prompt_id(id)
    except ValueError as error:
        raise Refused(Problem(*error.args)) from None
    repos = manifest.read_repos(found, folder, Files().reader(MANIFEST))
    for target in (target for target in targets if target not in repos.places):
        raise Refused(Problem(f"the packet has no repository {target!r}", suggest(target, repos.places)))
    for taken in prompt_files(folder / found.prompt_dir):
        if re.match(rf"0*{int(id)}\D", taken.name):
            raise Refused(Problem(f"the prompt {id} exists already", file=str(taken)))
    name, template = name or f"Prompt {id}", template or found.prompt_template or "default"
    words = re.findall(r"[^\W_]+", name.lower())
    targets = list(targets or ([repos.default] if found.repos else []))
    keys = {"id": id, "phase": phase, "name": name, "targets": targets or None, "template": template}
    keys["commit"] = commit or f"chore: {'-'.join(words)}"
    fills = {
        **keys,
        "targets_csv": ", ".join(targets),
        "targets_bullets": "\n".join(f"- {one}" for one in targets),
    }
    files = Files()
    try:
        document = files.document(_template(template, folder), aliases=True)
    except Invalid:
        raise Refused(*files.problems) from None
    text = f"---\n{document.front_text}---\n"
    for key, value in keys.items():
        text = editing.edit(text, [key], put=value) if value is not None else text
    body = re.sub(r"\{\{(\w+)\}\}", lambda word: str(fills.get(word[1], word[0])), document.body)
    return _create(folder / found.prompt_dir / f"{'_'.join([id, *words])}.prompt.md", text + body)


def sync_checklists(packet: StrPath = ".") -> Synced:
    """Write each prompt's contract beside it, as a list for people."""
    synced = Synced([], [])
    for step in load(packet).steps:
        path = step.source.with_suffix(".checklist.md")
        if path.exists() and not path.read_bytes().startswith(_CHECKLIST_MARK.encode()):
            synced.warnings.append(f"{path} is not a generated checklist, and is left as it is")
            continue
        own = sorted(
            (check for check in step.checks if check not in step.project_checks), key=lambda check: check.key
        )
        items = [f"- [ ] {' '.join(_item(check).split())}" for check in own]
        if not items:
            synced.warnings.append(f"the prompt {step.id} has no verification items")
        lines = [f"{_CHECKLIST_MARK}{step.id}: {step.title}", "", "## Verification Items", ""]
        path.write_text("\n".join([*lines, *(items or ["This prompt has no verification items."]), ""]))
        synced.written.append(path)
    return synced


def _item(check: clauses.Clause) -> str:
    if isinstance(check, clauses.Command):
        return f"command: {check}"
    return re.sub(r"^files_(exist|absent)", lambda m: f"file {m[1].replace('exist', 'exists')}", str(check))


def _manifest(packet: StrPath) -> tuple[Path, Manifest]:
    folder, files = Path(packet).expanduser().resolve(), Files()
    if not (folder / MANIFEST).exists():
        raise Refused(Problem(f"{folder} is not a packet: it has no {MANIFEST}", "name one with --packet"))
    found, _ = manifest.read_layers(files, folder)
    if files.problems:
        raise Refused(*files.problems)
    return folder, found


def _template(name: str, folder: Path) -> Path:
    known = templates(folder)
    if path := next((path for path in (Path(name), folder / name) if path.is_file()), known.get(name)):
        return path
    raise Refused(Problem(f"there is no template {name!r}", suggest(name, known)))


def _repo(folder: Path, path: StrPath, default: bool) -> dict[str, object]:
    """A path that is typed starts at the current folder, and one in a manifest at the packet."""
    typed = os.fspath(path)
    written = typed if typed.startswith(("/", "~")) else os.path.relpath(os.path.realpath(typed), folder)
    return {"path": written, **({"default": True} if default else {})}


def _checked(keys: dict[str, Any]) -> dict[str, Any]:
    files, node = Files(), Node.of(keys)
    reader = files.reader("the options")
    reader.over(Manifest(), node)
    if provider := reader.over(Shared(), node).provider:
        with suppress(Invalid):
            provider.read(Agent, "provider")
    if files.problems:
        raise Refused(*files.problems)
    return keys


def _file_name(name: str) -> str:
    if not name.strip(". ") or "/" in name:
        raise Refused(Problem(f"{name!r} cannot be the name of a file"))
    return name


def _document(keys: Mapping[str, object], body: str) -> str:
    return f"---\n{editing.dump(dict(keys))}---\n{body}\n"


def _create(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Refused(Problem("it exists already, and is left as it is", file=str(path))) from None
    return path
