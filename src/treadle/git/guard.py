"""Guarding what makes git run code: hooks, `.git/info/` and certain config keys.

Their state is written down before an agent or a check runs. Whoever next holds the checkout,
even after a crash, saves any change and puts it back before running git there. Only the user's
global config is then left as it is: they may have changed it at any time since, for any repository.
"""

import asyncio
import marshal
import os
import re
import shlex
import stat
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from treadle.git.hooks import hooks_dir
from treadle.git.locate import checkout_id
from treadle.git.repo import Repo, config_entries
from treadle.journal.home import home, make_home
from treadle.plan.digest import digest
from treadle.process.files import replace_file

_RUNS_CODE = (
    r"core\.(hookspath|fsmonitor|sshcommand|editor|pager|askpass|gitproxy|worktree|attributesfile"
    r"|excludesfile|alternaterefscommand)|commit\.gpgsign|sequence\.editor|interactive\.difffilter"
    r"|(filter|alias|pager|hook|gpg|include|includeif|credential|difftool|mergetool)\..*"
    r"|diff\.(external|.*\.(command|textconv))|merge\..*\.driver|trailer\..*\.(cmd|command)"
    r"|remote\..*\.(uploadpack|receivepack|vcs)|submodule\..*\.update"
)

#: A file's mode and content; for a link, its target.
State = tuple[int, bytes]


class Guard:
    def __init__(self, repo: Repo, *, shared: bool = True) -> None:
        """Without `shared`, it guards only what is this worktree's own."""
        self.repo = repo
        self._shared = shared
        # Not in the git folder, which an agent's sandbox may let it write.
        self._record = home() / "guards" / digest(ascii((repo.git_dir, checkout_id(repo.root))).encode())
        self._folders: list[str] | None = None
        self._armed = 0
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def watch(self, report: Callable[[str], None]) -> AsyncIterator[None]:
        """Guard a program. Programs that overlap share the record that the first one made."""
        async with self._turn:
            await (self.put_back(report, late=False) if self._armed else self._arm())
            self._armed += 1
        try:
            yield
        finally:
            self._armed -= 1
            async with self._turn:
                await self.put_back(report, late=False)

    async def _arm(self) -> None:
        if self._folders is None:
            self._folders = [str(self.repo.common_dir / "hooks"), str(self.repo.common_dir / "info")]
            hooks = hooks_dir(self.repo)
            # Tracked hooks are the project's own files, which a step may be asked to change.
            if (
                str(hooks) not in self._folders
                and not (await self.repo.run("ls-files", "--", str(hooks))).out
            ):
                self._folders.append(str(hooks))
        configs = [
            str(self.repo.common_dir / "config"),
            str(self.repo.git_dir / "config.worktree"),
            os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig"),
            os.path.expanduser(f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/config"),
        ]
        folders = self._folders
        if not self._shared:
            folders, configs = [f for f in folders if Path(f).is_relative_to(self.repo.root)], configs[1:2]
        record = (folders, _files(folders), {path: _content(path) for path in configs})
        if not self._record.parent.exists():
            (make_home() / "guards").mkdir(exist_ok=True)
        replace_file(self._record, marshal.dumps(record))

    async def put_back(self, report: Callable[[str], None], *, late: bool = True) -> None:
        """Undo what has changed since the record was made, if there is one. `late` is after a crash."""
        if not self._record.exists():
            return
        # A worktree's own git folder is deleted with it.
        saved = self.repo.common_dir / self.repo.private.name / f"saved-{time.time_ns()}"
        touched, ways_back = [], []
        if data := self._record.read_bytes():  # a power cut can leave it empty
            folders, files, configs = marshal.loads(data)
            now = _files(folders)
            for path in sorted(files.keys() | now.keys()):
                if files.get(path) != now.get(path):
                    ways_back.append(_save(saved, path, now.get(path)))
                    _put_back(path, files.get(path))
                    touched.append(self._shown(path))
            for path, old in configs.items():
                keys, values = await self._changed_keys(path, old)
                if keys and late and not Path(path).is_relative_to(self.repo.common_dir):
                    names = ", ".join(keys)
                    report(
                        f"{path} has changed since a run was cut off, and is left as it is; check: {names}"
                    )
                elif keys:
                    ways_back.append(_save(saved, path, (stat.S_IFREG | 0o600, _content(path))))
                    await self._put_back_keys(path, old, keys, values)
                    touched += keys
        if not self._armed:
            self._record.unlink()
        if touched:
            report(
                f"git's hooks or settings were changed, and are put back: {', '.join(touched)}. "
                "Every checkout of the repository shares them, so if the change was yours, make it again "
                f"once the run has ended: {'; '.join(ways_back)}"
            )
            await self.repo.read_config()

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self.repo.root) if Path(path).is_relative_to(self.repo.root) else path

    async def _changed_keys(self, path: str, old: bytes) -> tuple[list[str], dict[str, list[str]] | None]:
        """The keys that run code and have changed, and their old values if git can read the file."""
        if old == (new := _content(path)):
            return [], None
        before, after = await self._dangerous(old), await self._dangerous(new)
        if before is None or after is None:
            return [path] if before != after else [], None
        return sorted(
            key for key in before.keys() | after.keys() if before.get(key) != after.get(key)
        ), before

    async def _put_back_keys(
        self, path: str, old: bytes, keys: list[str], values: dict[str, list[str]] | None
    ) -> None:
        """Other keys, such as a branch's upstream, stay as they now are."""
        if values is None:
            Path(path).write_bytes(old)
            return
        for key in keys:
            await self.repo.run("-C", "/", "config", "--file", path, "--unset-all", key)
            for value in values.get(key, []):
                await self.repo.git("-C", "/", "config", "--file", path, "--add", key, value)

    async def _dangerous(self, config: bytes) -> dict[str, list[str]] | None:
        args = ("-C", "/", "config", "--no-includes", "--file", "-", "--list", "-z")
        done = await self.repo.run(*args, stdin=os.fsdecode(config))
        found: dict[str, list[str]] = {}
        for key, value in config_entries(os.fsdecode(done.out)):
            if re.fullmatch(_RUNS_CODE, key):
                found.setdefault(key, []).append(value)
        return None if done.status else found


def _files(folders: list[str]) -> dict[str, State]:
    found = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            # `git gc` rewrites info/refs, which runs nothing.
            for name in (name for name in names if not name.endswith(".sample") and name != "refs"):
                path = os.path.join(parent, name)
                mode = os.lstat(path).st_mode
                found[path] = (mode, os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else _content(path))
    return found


def _content(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read()


def _save(folder: Path, path: str, state: State | None) -> str:
    """Returns the command that brings `state` back."""
    if not state:
        return shlex.join(["rm", path])
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    target = str(folder.joinpath(*Path(path).parts[-2:]))
    _put_back(target, state)
    return shlex.join(["cp", "-Pp", target, path])


def _put_back(path: str, state: State | None) -> None:
    Path(path).unlink(missing_ok=True)
    if state:
        mode, content = state
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(mode):
            os.symlink(content, os.fsencode(path))
        else:
            Path(path).write_bytes(content)
            os.chmod(path, stat.S_IMODE(mode))
