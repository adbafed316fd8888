"""Answering an agent that asks for permission, from the step's mode and scope."""

import os
from collections.abc import Collection
from pathlib import Path

from treadle.agents.base import Request

_LOOKS = ("read", "search", "think")
_CHANGES = ("edit", "delete", "move")


def allows(request: Request, kind: str | None, names: Collection[str]) -> bool:
    """Whether a tool of one of ACP's kinds may work on these files."""
    spec = request.spec
    paths = [Path(os.path.realpath(request.cwd / os.path.expanduser(name))) for name in names]
    if kind in _CHANGES and not all(map(request.in_scope, paths)):
        return False
    if spec.sandbox == "danger-full-access" or kind in _LOOKS:
        return True
    if kind == "fetch":
        return spec.network or spec.web_search
    if spec.sandbox == "read-only" or not all(_writable(request, path) for path in paths):
        return False
    # An edit that names no file cannot be judged, and nor can an unknown tool or a change of mode.
    return kind == "execute" or (kind in _CHANGES and bool(paths))


def _writable(request: Request, path: Path) -> bool:
    homes = (folder.resolve() for folder in (request.cwd, *request.writable))
    return any(path.is_relative_to(home) and ".git" not in path.relative_to(home).parts for home in homes)
