"""Which agent runs a stage, and whether it has its sandbox."""

import os
import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from treadle.formats.files import Files
from treadle.formats.pipelines.shelf import overlay
from treadle.formats.schema import unless_invalid
from treadle.formats.settings import Flags, agent_spec
from treadle.plan.agent import AgentSpec
from treadle.plan.nodes import Node

DEFAULT = AgentSpec("claude", model="sonnet")
_KEY = "bypass_permissions"


def client(text: str) -> tuple[AgentSpec, list[str]]:
    """`PROVIDER:MODEL[:k=v,…]` as an agent, and the keys that it has no use for. Raises `ValueError`."""
    if text.startswith("cmd:"):
        words = shlex.split(text[4:])
        spec = agent_spec(f"cmd:{shlex.join(words)}")
        name = "streamed" if any("stream-json" in word for word in words) else spec.name
        return AgentSpec(name, program=f'{spec.program} --add-dir "$GREMLINS_ARTIFACT_DIR"'), []
    found = re.fullmatch(r"(.+?:.+?):(\w+=.*)", text)
    given = dict(pair.partition("=")[::2] for pair in found[2].split(",")) if found else {}
    effort = next(
        (given.pop(key) for key in ("effort", "reasoning", "reasoning_effort") if key in given), None
    )
    return replace(agent_spec(found[1] if found else text), effort=effort), list(given)


def bypasses(files: Files, root: Path, flags: Flags) -> bool:
    """The first source that says anything decides."""
    if flags.bypass:
        return True
    if said := os.environ.get("GREMLINS_BYPASS_PERMISSIONS"):
        return _truth(files, "GREMLINS_BYPASS_PERMISSIONS", Node(said))
    named = [Path(flags.permissions_file)] if flags.permissions_file else []
    for path in (*named, overlay(root) / "permissions.yaml"):
        if path in named and not path.exists():
            files.reader("--permissions-file").problem(0, f"there is no file {path}")
        if (node := files.yaml(path)) and (found := node.get(_KEY)):
            return _truth(files, path, found)
    moved = os.environ.get("GREMLINS_SANDBOX_ROOT")
    path = (Path(moved, "config") if moved else Path.home() / ".config/gremlins") / "config.toml"
    if not path.exists() or (text := unless_invalid(files.text, path)) is None:
        return False
    import tomllib

    try:
        return _truth(files, path, Node.of(tomllib.loads(text).get(_KEY, False)))
    except tomllib.TOMLDecodeError as error:
        files.reader(path).problem(0, f"bad TOML: {error}")
        return False


def _truth(files: Files, where: Path | str, node: Node) -> bool:
    return bool(unless_invalid(files.reader(where).read, node, bool, repr(_KEY)))
