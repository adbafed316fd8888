"""A workspace's manifest. Unlike a packet's, it is strict: an unknown key is an error."""

import operator
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from treadle.formats.files import Files
from treadle.formats.schema import From, unless_invalid
from treadle.formats.values import InsidePath
from treadle.journal.workspaces import Prepared
from treadle.plan.capabilities import RELEASES
from treadle.plan.errors import Problem, Refused, suggest

_COMPARISONS = {"==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le}
_COMPARISONS |= {">": operator.gt, "<": operator.lt}


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", text) or not text.strip("."):
        raise ValueError(f"{text[:120]!r} is not a name", "use letters, digits, '_', '.' and '-'")
    return text


def _for_git(text: str) -> str:
    if not text.strip() or text.startswith(("-", "+")):
        raise ValueError("it cannot be blank, or start with - or +")
    return text.strip()


def _ref(text: str) -> str:
    if re.search(r"[\s:*?~^\[\\]", ref := _for_git(text)):
        raise ValueError(f"{text!r} is not a branch, a tag or a commit")
    return re.sub(r"^refs/(heads|tags)/", "", ref)


def _root(text: str) -> str:
    if text != "auto" and not os.path.isabs(os.path.expanduser(text)):
        raise ValueError(f"{text!r} is not an absolute path", "give one, or 'auto'")
    return text


class Range(NamedTuple):
    text: str
    #: Whether it holds a release whose files treadle runs.
    met: bool


def _range(text: str) -> Range:
    choices = [re.split(r"\s+and\s+", choice) for choice in re.split(r"\s+or\s+", text.strip())]
    verdicts = [[_fits(release, term) for term in terms] for terms in choices for release in RELEASES]
    return Range(text, any(map(all, verdicts)))


def _fits(release: tuple[int, ...], term: str) -> bool:
    if not (found := re.fullmatch(r"(~>|[=!<>]=|[<>])? *(\d{1,9}\.\d{1,9}(?:\.\d{1,9})?)(-[\w.]+)?", term)):
        raise ValueError(f"{term!r} is not part of a range", "write it like '>= 0.12.0 and < 0.14.0'")
    given = tuple(map(int, found[2].split(".")))
    if found[1] == "~>":  # only its last number may grow
        return release >= given and release[: len(given) - 1] == given[:-1]
    return bool(_COMPARISONS[found[1] or "=="](release, (*given, 0)[:3]))


Name = Annotated[str, From(str, _name)]
_Root = Annotated[str, From(str, _root)]


class Repository(Struct, frozen=True):
    remote: Annotated[str, From(str, _for_git)]
    ref: Annotated[str, From(str, _ref)] = "main"
    source: str | None = None


class Artifact(Struct, frozen=True):
    id: Name
    repo: str
    type: Literal["escript"]
    project: InsidePath = "."


class _Packet(Struct, frozen=True):
    repo: str
    path: InsidePath


class _Operator(Struct, frozen=True):
    workspace_root: _Root = "auto"
    runtime_root: _Root = "auto"
    containment: Literal["systemd_user"] = "systemd_user"


class _Requires(Struct, frozen=True):
    prompt_runner: Annotated[Range, From(str, _range)] | None = None
    capabilities: tuple[str, ...] = ()


class _Contracts(Struct, frozen=True):
    artifacts: tuple[Artifact, ...] = ()
    modules: Any = None


class _Commits(Struct, frozen=True):
    mode: Any = None
    push: Any = None


class Workspace(Struct, frozen=True):
    schema: Literal["prompt_runner.workspace/v1"]
    id: Name
    repositories: dict[Name, Repository]
    packet: _Packet | None = None
    operator: _Operator = _Operator()
    failure_policy: Literal["fail_fast", "continue_independent"] = "fail_fast"
    requires: _Requires = _Requires()
    contracts: _Contracts = _Contracts()
    commits: _Commits = _Commits()


def read_workspace(path: Path) -> tuple[Workspace, Prepared]:
    """The manifest with its paths made absolute, and what preparing it will make."""
    files, path = Files(), path.resolve()
    reader, node = files.reader(path), files.yaml(path)
    keys = unless_invalid(reader.read, node, Workspace, "a workspace's manifest") if node else None
    if not node or not keys or files.problems:
        cause = "it is empty" if path.exists() else "no such file, and no workspace has that id"
        raise Refused(*files.problems or [Problem(cause, file=reader.file)])
    repos = {name: _placed(repo, path.parent) for name, repo in keys.repositories.items()}
    root, runtime = (
        Path(os.environ.get(variable) or Path.home() / default, "prompt_runner/workspaces", keys.id).resolve()
        if given == "auto"
        else Path(given).expanduser().resolve()
        for given, variable, default in (
            (keys.operator.workspace_root, "XDG_DATA_HOME", ".local/share"),
            (keys.operator.runtime_root, "XDG_STATE_HOME", ".local/state"),
        )
    )
    if not repos:
        reader.problem(node.line_of("repositories"), "'repositories' names none")
    users = [("packet", keys.packet), *(("contracts", artifact) for artifact in keys.contracts.artifacts)]
    for key, user in users:
        if user and user.repo not in repos:
            reader.problem(node.line_of(key), f"unknown repository {user.repo!r}", suggest(user.repo, repos))
    if len({artifact.id for artifact in keys.contracts.artifacts}) < len(keys.contracts.artifacts):
        reader.problem(node.line_of("contracts", "artifacts"), "two artifacts have the same id")
    for name, source in ((name, Path(repo.source)) for name, repo in repos.items() if repo.source):
        if (
            root.is_relative_to(source)
            or runtime.is_relative_to(source)
            or source.is_relative_to(root / "repos")
        ):
            cause = f"the source of {name!r} overlaps the workspace's own folders"
            reader.problem(node.line_of("repositories", name), cause, "set other roots under 'operator'")
    if files.problems:
        raise Refused(*files.problems)
    return replace(keys, repositories=repos), Prepared(
        id=keys.id,
        root=str(root),
        runtime_root=str(runtime),
        manifest=str(path),
        manifest_digest=files.sources[str(path)],
        sources={name: repo.source for name, repo in repos.items()},
        packet=str(root / "repos" / keys.packet.repo / keys.packet.path) if keys.packet else None,
        keep_going=keys.failure_policy == "continue_independent",
    )


def _placed(repo: Repository, folder: Path) -> Repository:
    def absolute(path: str) -> str:
        return os.path.realpath(folder / os.path.expanduser(path))

    is_url = ":" in repo.remote.partition("/")[0]  # as git tells them apart
    return Repository(
        repo.remote if is_url else absolute(repo.remote), repo.ref, repo.source and absolute(repo.source)
    )
