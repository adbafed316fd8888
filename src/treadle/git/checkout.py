"""Snapshots of one working tree, taken and put back through private indexes.

A snapshot holds every file that is not ignored. *Loose* files are those that differed from HEAD
when the step began, such as the user's untracked notes. They are in the snapshot, so that an edit
to them is seen and can be undone, and are left out of the commit unless the step touched them.
"""

import os
import stat
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from treadle.git import hidden, own_output
from treadle.git.exposed import Exposure
from treadle.git.furnished import furnished, note_furnished
from treadle.git.ignore import caches_in, write_excludes
from treadle.git.indexes import RealIndex, edit, link
from treadle.git.repo import GITLINK, Change, Entry, Repo
from treadle.plan.errors import Trouble
from treadle.process.pool import both

#: An untracked file above this size is treated as ignored, rather than copied into git.
LARGE = 64 << 20


class Base(Struct, frozen=True):
    """A working tree as a step found it."""

    ref: str
    head: str
    tree: str
    began: float
    #: Untracked paths that snapshots pass over.
    unseen: tuple[str, ...] = ()
    #: Those of them that treadle's own output goes to.
    logs: tuple[str, ...] = ()
    #: The user's flags. Our indexes go without them, and the real one keeps them.
    flags: hidden.Hidden = {}


class Snapshot(Struct, frozen=True):
    tree: str
    #: Against the base.
    changes: list[Change]
    #: Repositories that have appeared inside the tree and have no commit, which git cannot record.
    nested: list[str] = []

    @property
    def new_repositories(self) -> list[str]:
        added = (c.path for c in self.changes if c.new.mode == GITLINK and c.old.mode != GITLINK)
        return [*self.nested, *added]


class Checkout:
    base: Base
    #: The working tree as last seen. The index `_work` always describes it.
    now: Snapshot

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.loose: dict[str, Change] = {}
        #: The paths that have differed from the base in any snapshot.
        self.stirred: set[str] = set()
        #: Paths that git ignored until this step: those that were there before it, and those that it made.
        self.withheld: set[str] = set()
        self.unignored: set[str] = set()
        self._exposure = Exposure(repo)
        #: The loose paths that are earlier steps' work, rather than the user's.
        self.carried: set[str] = set()
        #: The permissions of loose files, of which git knows only one bit.
        self._modes: dict[str, int] = {}
        self.real_index = RealIndex(repo)
        self._base, self._work, self._scratch, self._excludes, self.staged_index = (
            repo.private / name for name in ("base", "work", "scratch", "excludes", "staged")
        )

    async def start(self, status: Mapping[str, str] | None = None) -> None:
        """Take the working tree as it is for the base. `status` saves a scan, if it is at hand."""
        status = await self.repo.status() if status is None else status
        head = await self.repo.head()
        assert head
        untracked = [path for path, code in status.items() if code == "??" and not caches_in(path)]
        unseen = [
            *furnished(self.repo),
            *(p for p in untracked if p.endswith("/") or _size(self.repo.root / p) > LARGE),
        ]
        tree, (flags, _) = await both(
            self.repo.git("rev-parse", f"{head.commit}^{{tree}}"),
            both(hidden.find(self.repo), self._exposure.note_ignored()),
        )
        self._set_base(Base(head.ref, head.commit, tree, time.time(), tuple(unseen), flags=flags))
        self._overlook_logs()
        await self._borrow_real_index(tree if status else None, flags)
        if status or flags:
            await self.scan()
            self.loose = {change.path: change for change in self.now.changes}
            self.advance(head.commit, committed=False)
            self._note_modes()
        else:
            self.loose = {}

    async def resume(self, base: Base) -> None:
        """Take up the base of an unfinished step."""
        self._set_base(base)
        await self._borrow_real_index(base.tree, await hidden.find(self.repo))
        self.real_index.distrust()
        await self._find_loose()
        self._note_modes()
        if own_output.files():
            await self.repo.status()
            self._overlook_logs()
            if seen := [self.loose[path] for path in self.base.logs if path in self.loose]:
                await self.absorb(Change(path, new, old) for path, old, new in seen)
                link(self._base, self._work)
                self.now = Snapshot(self.base.tree, [])

    async def scan(self, *, again: bool = False) -> Snapshot:
        """Look at the working tree. `again` builds on the last look, for after checks and hooks."""
        if not again:
            link(self._base, self._work)
        excludes = ("-c", f"core.excludesFile={self._excludes}", "-c", "core.safecrlf=false")
        added = await self.repo.run(
            *excludes, "add", "--all", "--sparse", "--ignore-errors", index=self._work
        )
        nested = []
        if added.status:
            left = await self.repo.names(
                *excludes, "ls-files", "-z", "-o", "--exclude-standard", index=self._work
            )
            if not (nested := [path.rstrip("/") for path in left if path.endswith("/")]):
                raise Trouble(f"git add failed in {self.repo.root}: {os.fsdecode(added.err).strip()}")
        tree, changes = await both(
            self.repo.git("write-tree", index=self._work), self.repo.index_changes(self.base.tree, self._work)
        )
        self._see(Snapshot(tree, changes, nested))
        exposed, made = await self._exposure.sort(changes, self._base, self.base.began)
        self.unignored = {change.path for change in made}
        if exposed:
            self.withheld.update(change.path for change in exposed)
            self.overlook(change.path for change in exposed)
            await self._look(await edit(self.repo, self._work, _old(exposed)), nested)
        return self.now

    def overlook(self, paths: Iterable[str]) -> None:
        """Have later scans pass over these untracked paths."""
        self.base = replace(self.base, unseen=(*self.base.unseen, *paths))
        write_excludes(self.repo, self.base.unseen, self._excludes)

    async def overlook_new(self) -> None:
        """Have every later step pass over the untracked files that have appeared since the last look."""
        self.overlook(await note_furnished(self.repo, self._work))

    async def edited_submodules(self) -> list[str]:
        """Straight after a scan, these are all that can differ from it."""
        if not (self.repo.root / ".gitmodules").exists():
            return []
        return await self.repo.names(
            "diff-files", "-z", "--name-only", "--ignore-submodules=untracked", index=self._work
        )

    async def with_changes(self, changes: Iterable[Change]) -> str:
        """The last snapshot's tree with these changes made. The working tree is not touched."""
        link(self._work, self._scratch)
        return await edit(self.repo, self._scratch, {change.path: change.new for change in changes})

    async def revert(self, changes: Iterable[Change]) -> None:
        """Give these paths their old content, in the working tree. The rest stays as last seen."""
        if entries := _old(changes):
            link(self._work, self._scratch)
            await self.show(await edit(self.repo, self._scratch, entries))
        for path in entries.keys() & self._modes.keys():
            mode = self._modes[path]
            if entries[path].mode == ("100755" if mode & stat.S_IXUSR else "100644"):
                (self.repo.root / path).chmod(mode)

    async def show(self, tree: str) -> None:
        """Make the working tree, as last seen, into `tree`."""
        if tree != self.now.tree:
            # A sparse checkout's patterns would remove the step's files that lie outside them.
            options = ("--reset", "-u", "--no-recurse-submodules", "--no-sparse-checkout")
            await self.repo.git("read-tree", *options, tree, index=self._work)
            await self._look(tree, self.now.nested)

    async def stage(self) -> str:
        """The tree to commit: HEAD with the step's changes. `staged_index` then holds it."""
        touched = {change.path for change in self.now.changes}
        link(self._work, self.staged_index)
        untouched = _old(change for path, change in self.loose.items() if path not in touched)
        return await edit(self.repo, self.staged_index, untouched) if untouched else self.now.tree

    async def before(self) -> str | None:
        """If the step touched loose files, a tree of HEAD with those as they were."""
        if not any(change.path in self.loose for change in self.now.changes):
            return None
        await self.stage()
        link(self.staged_index, self._scratch)
        return await edit(self.repo, self._scratch, _old(self.now.changes))

    async def absorb(self, changes: Iterable[Change], head: str | None = None) -> None:
        """Make changes part of the base, since they are not the step's; `head` may have them."""
        tree = await edit(self.repo, self._base, {change.path: change.new for change in changes})
        self.base = replace(self.base, tree=tree, head=head or self.base.head)
        await self._find_loose()
        self.now = replace(self.now, changes=await self.repo.changes(tree, self.now.tree))

    async def follow(self, head: str) -> None:
        """Go on from a commit that somebody else put on the branch."""
        await self.absorb(await self.repo.changes(self.base.head, head), head)

    def advance(self, head: str, *, committed: bool = True) -> None:
        """Make the last snapshot the base of the next step. If `committed`, `head` has its changes."""
        if committed:
            for change in self.now.changes:
                self.loose.pop(change.path, None)
        link(self._work, self._base)
        self.base = replace(self.base, head=head, tree=self.now.tree, began=time.time())
        self.now = Snapshot(self.now.tree, [])
        self.withheld, self.unignored = set(), set()

    async def carry(self, head: str) -> None:
        """Like `advance`, where the plan owns the commits: what `head` lacks stays loose."""
        self.carried.update(change.path for change in self.now.changes)
        self.advance(head, committed=False)
        await self._find_loose()

    async def publish(self) -> None:
        """Make the staged index the real one."""
        await self.real_index.replace(self.staged_index, self.base.flags)

    async def show_staged(self) -> None:
        """Have programs that ask git see the tree to commit. `unstage` undoes it."""
        await self.stage()
        await self.publish()
        self.real_index.distrust()

    async def unstage(self, *, always: bool = False) -> None:
        """Drop what an agent staged or hid in the real index. The working tree keeps it all."""
        if always or not self.real_index.is_as_left():
            link(self._base, self._scratch)
            if self.loose:
                await edit(self.repo, self._scratch, _old(self.loose.values()))
            await self.real_index.replace(self._scratch, self.base.flags)

    def _note_modes(self) -> None:
        files = {path: self.repo.root / path for path in self.loose}
        self._modes = {path: stat.S_IMODE(f.stat().st_mode) for path, f in files.items() if f.is_file()}

    def _overlook_logs(self) -> None:
        if new := sorted(self.repo.logs.difference(self.base.logs)):
            self.base = replace(self.base, logs=(*self.base.logs, *new))
            self.overlook(new)

    def _set_base(self, base: Base) -> None:
        self.base = base
        self.now = Snapshot(base.tree, [])
        write_excludes(self.repo, base.unseen, self._excludes)

    async def _borrow_real_index(self, tree: str | None, flags: hidden.Hidden) -> None:
        """Start from the real index, for what it knows of the files' timestamps."""
        self.real_index.lend(self._base)
        if tree or not self._base.exists():
            await self.repo.git("read-tree", "--reset", "-i", tree or self.base.tree, index=self._base)
        await hidden.set_flags(self.repo, self._base, flags, on=False)
        link(self._base, self._work)

    async def _find_loose(self) -> None:
        self.loose = {
            change.path: change for change in await self.repo.changes(self.base.head, self.base.tree)
        }

    async def _look(self, tree: str, nested: list[str]) -> None:
        self._see(Snapshot(tree, await self.repo.changes(self.base.tree, tree), nested))

    def _see(self, snapshot: Snapshot) -> None:
        self.now = snapshot
        self.stirred.update(change.path for change in snapshot.changes)


def _old(changes: Iterable[Change]) -> dict[str, Entry]:
    return {change.path: change.old for change in changes}


def _size(path: Path) -> int:
    return path.lstat().st_size if os.path.lexists(path) else 0
