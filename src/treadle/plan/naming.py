"""The names by which plans and steps are known outside the Plan."""

import re
from collections.abc import Iterable
from pathlib import Path

#: The start of what stands for the path of a plan that is built in code.
IN_CODE = "tasks:"
#: The same, for a named worker's task.
WORKERS_TASK = "task:"
MANIFEST = "prompt_runner_packet.md"
BUNDLED_AS = ("treadle:", "gremlins:")


def is_packet(path: Path) -> bool:
    """A folder with a manifest, or a bare one of prompts."""
    return path.is_dir() and ((path / MANIFEST).exists() or any(path.glob("*.prompt.md")))


def unbundled(word: str) -> str | None:
    """The name in `treadle:NAME` or `gremlins:NAME`."""
    return word.partition(":")[2] if word.startswith(BUNDLED_AS) else None


def is_pipeline(path: Path) -> bool:
    """A YAML file, or a name that is no file or folder here."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return True
    return bool(re.fullmatch(r"(treadle:|gremlins:)?[\w-]+", str(path))) and not path.exists()


def plan_key(paths: Iterable[Path], root: Path) -> tuple[str, ...]:
    """A plan's paths, relative to the repository where they are in it, so that it can be moved."""
    return tuple(str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths)


def safe_name(step: str) -> str:
    """A step's id as part of a ref's or a file's name."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", step):
        return step
    from treadle.plan.digest import digest

    return re.sub(r"[^a-z0-9]+", "-", step.lower())[:60].lstrip("-") + "-" + digest(ascii(step).encode())[:6]
