"""What a snapshot does not see, beyond what git ignores."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from treadle.git.repo import Repo

#: What tools leave behind, in projects that have no .gitignore for it.
CACHES = frozenset(
    {
        ".DS_Store",
        ".coverage",
        ".eslintcache",
        ".gradle",
        ".hypothesis",
        ".import_linter_cache",
        ".ipynb_checkpoints",
        ".mypy_cache",
        ".nox",
        ".nyc_output",
        ".parcel-cache",
        ".pytest_cache",
        ".ruff_cache",
        ".tox",
        ".turbo",
        ".venv",
        "__pycache__",
        "node_modules",
    }
)


def caches_in(path: str) -> frozenset[str]:
    """The names in a path that make it a tool's cache."""
    return CACHES.intersection(path.split("/"))


def write_excludes(repo: Repo, unseen: Iterable[str], to: Path) -> None:
    """Git reads only one global excludes file, so ours starts with the user's."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    theirs = repo.root / Path(repo.config.get("core.excludesfile", default)).expanduser()
    exact = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in unseen)
    ours = "\n".join(["", *sorted(CACHES), *exact, ""])
    to.write_bytes((theirs.read_bytes() if theirs.is_file() else b"") + os.fsencode(ours))
