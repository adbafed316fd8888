"""Finding the folders of a checkout that Python imports from wherever it is started.

With an editable install, a check in a worktree would test the checkout's code, and not the worktree's.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path


def import_folders(root: Path, env: Mapping[str, str]) -> list[Path]:
    """Relative to `root`."""
    programs = (shutil.which(name, path=env.get("PATH")) for name in ("python", "python3", "pytest"))
    prefixes = [Path(program).parents[1] for program in map(os.path.abspath, filter(None, programs))]
    prefixes += [Path(env["VIRTUAL_ENV"])] if env.get("VIRTUAL_ENV") else []
    prefixes += [root / ".venv", Path(env.get("HOME", "/"), ".local")]
    sites = [site for prefix in dict.fromkeys(prefixes) for site in prefix.glob("lib/python*/*-packages")]
    named = [*env.get("PYTHONPATH", "").split(os.pathsep), *(path for site in sites for path in _named(site))]
    folders = (Path(os.path.realpath(path)) for path in named if os.path.isabs(path))
    return list(dict.fromkeys(folder.relative_to(root) for folder in folders if folder.is_relative_to(root)))


def _named(site: Path) -> Iterator[str]:
    for file in sorted([*site.glob("*.pth"), *site.glob("_*editable_*.py")]):
        try:
            text = file.read_text(errors="surrogateescape")
        except OSError:
            continue
        if file.suffix == ".pth":
            yield from map(str.rstrip, text.splitlines())
            continue
        # A finder pairs each module's name with its file or folder.
        for name, path in re.findall(r"""['"]([\w.]+)['"][:,] ['"](/[^'"]+)['"]""", text):
            path = path.removesuffix("/__init__.py").removesuffix(".py")
            if path.endswith(tail := "/" + name.replace(".", "/")):
                yield path.removesuffix(tail)
