"""Running git in one checkout, and the questions that we ask it."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from treadle.git import own_output
from treadle.git.locate import common_dir, git_dir, private_dir
from treadle.git.marks import marks
from treadle.plan.errors import Trouble
from treadle.process.pool import Done, Job, Pool, both

GITLINK = "160000"
ABSENT = "000000"

_SETTINGS = (
    # Without this, the journal could outlive the commit that it names.
    "core.fsync=committed,reference",
    # Objects are written out as they are made, and the disk is flushed once, when a ref moves.
    "core.fsyncMethod=writeout-only",
    # Hooks run only where `hooks.py` runs them, never for a private index or ref.
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "log.showSignature=false",
)


class Entry(NamedTuple):
    mode: str
    oid: str


class Change(NamedTuple):
    path: str
    old: Entry
    new: Entry

    @property
    def is_addition(self) -> bool:
        return self.old.mode == ABSENT


class Head(NamedTuple):
    commit: str
    #: `refs/heads/NAME`, or `HEAD` when detached.
    ref: str

    @property
    def branch(self) -> str | None:
        return None if self.ref == "HEAD" else self.ref.removeprefix("refs/heads/")


class Repo:
    def __init__(self, root: Path, pool: Pool) -> None:
        self.root = root
        self.pool = pool
        self.git_dir = git_dir(root)
        self.common_dir = common_dir(root)
        self.private = private_dir(root)
        self.config: dict[str, str] = {}
        #: The untracked files that `status` has left out, since treadle's own output goes to them.
        self.logs: set[str] = set()

    @classmethod
    async def open(cls, root: Path, pool: Pool) -> Self:
        repo = cls(root, pool)
        await repo.read_config()
        return repo

    async def read_config(self) -> None:
        # Not through `run`, whose settings would hide the user's.
        done = await self.pool.finish(Job(["git", "config", "--list", "-z"], self.root))
        self.config = dict(config_entries(os.fsdecode(done.out)))

    def enabled(self, key: str) -> bool:
        return self.config.get(key, "false").lower() in ("true", "yes", "on", "1")

    async def run(self, *args: str, stdin: str = "", index: Path | None = None) -> Done:
        argv = ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *args]
        env = {"GIT_OPTIONAL_LOCKS": "0"} | ({"GIT_INDEX_FILE": str(index)} if index else {})
        return await self.pool.finish(Job(argv, self.root, env, os.fsencode(stdin)))

    async def git(self, *args: str, stdin: str = "", index: Path | None = None) -> str:
        """The output of a command that is expected to work, less its last line end."""
        done = await self.run(*args, stdin=stdin, index=index)
        if done.status:
            raise Trouble(f"git {' '.join(args)} failed in {self.root}: {os.fsdecode(done.err).strip()}")
        return os.fsdecode(done.out).removesuffix("\n")

    async def names(self, *args: str, stdin: str = "", index: Path | None = None) -> list[str]:
        """The NUL-ended fields that a command prints."""
        return (await self.git(*args, stdin=stdin, index=index)).split("\0")[:-1]

    async def resolve(self, revision: str) -> str | None:
        done = await self.run("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        return None if done.status else done.out.decode().strip()

    async def head(self) -> Head | None:
        """`None` on a branch that has no commit yet."""
        # This is asked at every step. Where the ref is a plain file, git need not be started.
        with suppress(OSError):
            ref = os.fsdecode((self.git_dir / "HEAD").read_bytes()).strip().removeprefix("ref: ")
            commit = (self.common_dir / ref).read_text().strip() if ref.startswith("refs/") else ref
            if re.fullmatch(r"[0-9a-f]{40,64}", commit):
                return Head(commit, ref if commit != ref else "HEAD")
        done = await self.run("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
        return None if done.status else Head(*os.fsdecode(done.out).split("\n")[:2])

    async def is_ancestor(self, commit: str, of: str) -> bool:
        return (await self.run("merge-base", "--is-ancestor", commit, of)).status == 0

    async def changes(self, old: str, new: str) -> list[Change]:
        """What differs between two trees or commits. A rename is a deletion and an addition."""
        if old == new:
            return []
        return await self._changes("diff-tree", old, new)

    async def index_changes(self, old: str, index: Path) -> list[Change]:
        return await self._changes("diff-index", "--cached", old, index=index)

    async def _changes(self, command: str, *args: str, index: Path | None = None) -> list[Change]:
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        fields = await self.names(command, *options, *args, "--", index=index)
        found = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_oid, new_oid, _ = header[1:].split()
            found.append(Change(path, Entry(old_mode, old_oid), Entry(new_mode, new_oid)))
        return found

    async def status(self) -> dict[str, str]:
        """Each path that differs from HEAD, with git's two letters. A nested repository ends in a slash."""
        args = (
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules=untracked",
        )
        status = {line[3:]: line[:2] for line in reversed(await self.names(*args))}
        self.logs |= own_output.among(self.root, (path for path, code in status.items() if code == "??"))
        return {path: code for path, code in status.items() if path not in self.logs}

    async def patch(self, old: str, new: str, *options: str) -> str:
        args = ("diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", *options, old, new)
        text = await self.git("-c", "core.quotePath=false", *args)
        return text and text + "\n"

    async def blob(self, entry: Entry) -> str:
        if entry.mode in (ABSENT, GITLINK):
            return ""
        return os.fsdecode((await self.run("cat-file", "blob", entry.oid)).out)

    async def file_patch(self, change: Change) -> str:
        import difflib

        old, new = [(await self.blob(entry)).splitlines() for entry in (change.old, change.new)]
        names = ("/dev/null" if change.is_addition else f"a/{change.path}", f"b/{change.path}")
        if change.new.mode == ABSENT:
            names = (names[0], "/dev/null")
        lines = list(difflib.unified_diff(old, new, *names, lineterm=""))
        return "\n".join(lines or [f"--- {names[0]}", f"+++ {names[1]}"]) + "\n"

    async def merge(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The tree with both sides' changes since `base`, and the paths that conflict."""
        # Git 2.38 cannot be told a merge base, so each side is given `base` as its only parent.
        sides = await both(*(self.commit_tree(f"{side}^{{tree}}", [base], side) for side in (ours, theirs)))
        args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
        done = await self.run("-c", "merge.conflictStyle=merge", *args)
        tree, *conflicts = os.fsdecode(done.out).split("\0")
        if not tree:  # the status is 1 both for a conflict and for an error
            raise Trouble(f"git merge-tree failed in {self.root}: {os.fsdecode(done.err).strip()}")
        return tree, list(filter(None, conflicts)) or (["(a folder that was renamed)"] if done.status else [])

    async def commit_tree(self, tree: str, parents: Iterable[str], message: str) -> str:
        links = (part for parent in parents for part in ("-p", parent))
        return await self.git("commit-tree", *links, tree, stdin=message)

    async def update_refs(self, why: str, refs: Mapping[str, str], expected: Mapping[str, str] = {}) -> None:
        """Move refs all at once, or none of them if one is not where it is `expected`."""
        lines = "".join(
            f"update {ref} {new} {expected.get(ref, '')}".rstrip() + "\n" for ref, new in refs.items()
        )
        await self.git("-c", "core.fsyncMethod=fsync", "update-ref", "-m", why, "--stdin", stdin=lines)

    async def detach(self, commit: str) -> None:
        await self.git("update-ref", "--no-deref", "-m", "treadle: lane", "HEAD", commit)

    async def trailers(self, run: str, since: str) -> dict[str, list[str]]:
        """The commits that each of a run's steps has on this branch, oldest first."""
        args = ("log", "-z", "--format=%H%n%B", "--ignore-missing", "-F", f"--grep=Treadle-Run: {run}")
        found: dict[str, list[str]] = {}
        for text in await self.names(*args, "HEAD", f"^{since}", "--"):
            for mark in marks(text):
                if mark.run == run:
                    found.setdefault(mark.step, []).insert(0, text.partition("\n")[0])
        return found


def config_entries(listing: str) -> list[tuple[str, str]]:
    """The keys and values in the output of `git config --list -z`."""
    entries = (entry.partition("\n") for entry in listing.split("\0")[:-1])
    return [(key, value if has_value else "true") for key, has_value, value in entries]
