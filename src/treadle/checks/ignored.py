"""Watching the ignored files that a step may not touch, since no snapshot shows them."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from treadle.checks.patterns import fixed_start, matcher
from treadle.git.ignore import caches_in
from treadle.git.repo import Repo
from treadle.plan.digest import digest, file_digest

#: Git cannot give back an ignored file, so the first few small ones are copied aside.
COPY_SIZE, COPY_COUNT = 1 << 20, 100


class IgnoredFiles:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self._copies = repo.private / "ignored"
        self._known: dict[str, tuple[tuple[int, ...], str]] = {}

    async def survey(self, patterns: tuple[str, ...], unseen: Iterable[str] = ()) -> dict[str, str]:
        """The digest of each file that the patterns name, and that is ignored or among the `unseen`."""
        starts = {fixed_start(pattern) or "." for pattern in patterns}
        if not (places := [start for start in starts if os.path.lexists(self.repo.root / start)]):
            return {}
        args = ("--literal-pathspecs", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--")
        # `src/**` does not name `src/__pycache__`, but `node_modules/**` does name that cache.
        named = frozenset().union(*map(caches_in, patterns))
        paths = [path for path in await self.repo.names(*args, *places) if caches_in(path) <= named]
        paths += (path for path in unseen if (self.repo.root / path).is_file())
        return {path: self._digest(path) for path in filter(matcher(patterns), paths)}

    def copy_aside(self, survey: dict[str, str]) -> None:
        for path, key in list(survey.items())[:COPY_COUNT]:
            file = self.repo.root / path
            if not self.copy_of(key) and file.is_file() and file.stat().st_size <= COPY_SIZE:
                self._copies.mkdir(mode=0o700, exist_ok=True)
                shutil.copyfile(file, self._copies / key)

    def copy_of(self, key: str) -> Path | None:
        return self._copies / key if (self._copies / key).exists() else None

    def drop_copies(self, survey: dict[str, str]) -> None:
        for key in list(survey.values())[:COPY_COUNT]:
            (self._copies / key).unlink(missing_ok=True)

    def _digest(self, path: str) -> str:
        file = self.repo.root / path
        status = file.lstat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if path not in self._known or self._known[path][0] != stamp:
            self._known[path] = (stamp, file_digest(file) or digest(os.fsencode(os.path.realpath(file))))
        return self._known[path][1]
