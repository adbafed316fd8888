"""Freeing what an ended run holds: its worktrees, its logs and its refs."""

import re
import shutil
from sqlite3 import Connection
from typing import Literal, NamedTuple

from treadle.engine.homes.place import branch_of
from treadle.engine.homes.rescue import rescue
from treadle.engine.step.progress import Progress
from treadle.git import parcels, worktrees
from treadle.git.repo import Repo
from treadle.journal import flows, home, queries
from treadle.journal.recorder import Recorder
from treadle.plan.errors import Trouble
from treadle.process.secrets import Secrets

#: `close` frees the worktrees, `clean` the logs, refs and branch too, and `rm` also forgets the run.
Depth = Literal["close", "clean", "rm"]


class Freed(NamedTuple):
    run: str
    #: False where it was left as it is, for the sake of `unlanded`.
    done: bool
    #: What was freed, or would be.
    freed: list[str]
    #: Work that is on no branch of the user's, and where it is.
    unlanded: list[str]
    #: The refs that now hold edits to tracked files which the run had put back.
    rescued: tuple[str, ...] = ()


class Cleanup:
    def __init__(self, db: Connection, run: str, repo: Repo | None, depth: Depth) -> None:
        """`repo` is `None` where the run's repository is gone."""
        self.db, self.run, self.repo, self.depth = db, run, repo, depth
        self.rows = queries.step_rows(db, run)
        self.folders = sorted(home.worktrees(run).glob("*"))
        #: The refs that a cluster has left on each remote.
        self.parcels: dict[str, list[str]] = {}

    async def free(self, force: bool, dry_run: bool) -> Freed:
        repo, run = self.repo, self.run
        refs = await self._refs(repo) if repo else []
        has_branch = bool(repo and await repo.resolve(f"refs/heads/{branch_of(run)}"))
        unlanded = (
            await self._rescue(repo, dry_run) if repo else [f"files in {path}" for path in self.folders]
        )
        freed = [f"the worktree {folder}" for folder in self.folders]
        if self.depth != "close":
            unlanded += await self._unlanded(repo, has_branch) if repo else []
            freed += [f"the logs in {home.run_folder(run)}"] if home.run_folder(run).exists() else []
            freed += [f"{len(refs)} refs under refs/treadle/{run}/"] if refs else []
            freed += [f"the branch {branch_of(run)}"] if has_branch else []
            unlanded += await self._find_parcels(repo) if repo else []
            freed += [f"{len(sent)} refs on {remote}" for remote, sent in self.parcels.items() if sent]
        if unlanded and not force:
            return Freed(run, False, freed, unlanded)
        return Freed(run, True, freed, unlanded, () if dry_run else tuple(await self._remove(has_branch)))

    async def _refs(self, repo: Repo) -> list[str]:
        return (await repo.git("for-each-ref", "--format=%(refname)", f"refs/treadle/{self.run}/")).split()

    async def _find_parcels(self, repo: Repo) -> list[str]:
        """Returns those that are out of reach."""
        missed = []
        for remote, is_used in flows.mark(self.db, self.run, parcels.REMOTES).items():
            try:
                self.parcels[remote] = await parcels.listed(repo, remote, self.run) if is_used else []
            except Trouble as trouble:
                missed.append(f"the refs on {remote}, which cannot be reached: {trouble}")
        return missed

    async def _rescue(self, repo: Repo, dry_run: bool) -> list[str]:
        """Put what is uncommitted in a worktree under a ref, which no clean-up removes."""
        lanes = {f"lane-{p.lane}" for row in self.rows.values() if (p := Progress.load(row["progress"]))}
        used = (f for f in self.folders if f.name in lanes or not re.fullmatch(r"lane-\d+", f.name))
        found = [await rescue(repo, folder, self.run, dry_run) for folder in used if worktrees.exists(folder)]
        return list(filter(None, found))

    async def _unlanded(self, repo: Repo, has_branch: bool) -> list[str]:
        found = []
        for name, row in self.rows.items():
            if row["state"] != "passed" and row["ref"] and (row["progress"] or not queries.commits(row)):
                commit = await repo.resolve(row["ref"]) or "in another repository"
                found.append(f"the work of {name}, under {row['ref']} ({commit})")
        branch = branch_of(self.run)
        others = ("--not", f"--exclude={branch}", "--branches", "--remotes")
        if has_branch and (only := (await repo.git("rev-list", f"refs/heads/{branch}", *others)).split()):
            found.append(
                f"the commits on the branch {branch} ({only[0]}); to land them: treadle land {self.run}"
            )
        return found

    async def _remove(self, has_branch: bool) -> list[str]:
        """Returns the refs that were rescued."""
        repo, journal = self.repo, Recorder(self.db, self.run, Secrets(), None)
        for folder in self.folders if repo else ():
            assert repo
            await worktrees.unregister(repo.root, folder)
        worktrees.remove_folder(home.worktrees(self.run))
        journal.run(closed=True)
        if self.depth == "close":
            return []
        rescued = []
        if repo:
            for remote, sent in self.parcels.items():
                await parcels.remove(repo, remote, sent)
                journal.mark(parcels.REMOTES, **{remote: False})
            others = list(queries.repos(queries.run_row(self.db, self.run)).values())[1:]
            for one in [repo, *(Repo(root, repo.pool) for root in others if (root / ".git").exists())]:
                rescued += await self._drop_refs(one)
            if has_branch:
                await repo.git("branch", "-D", branch_of(self.run))
        shutil.rmtree(home.run_folder(self.run), ignore_errors=True)
        if self.depth == "rm":
            journal.forget()
            return rescued
        with journal.together():
            journal.run(workdir=queries.run_row(self.db, self.run)["repo"])
            for name in self.rows:
                journal.step(name, log=None, ref=None, progress=None)
        return rescued

    async def _drop_refs(self, repo: Repo) -> list[str]:
        refs = await self._refs(repo)
        rescued = {
            ref.replace("refs/treadle/", "refs/treadle/rescued/", 1): ref
            for ref in refs
            if await _may_hold_an_edit(repo, ref)
        }
        if rescued:
            await repo.update_refs("treadle: rescue", rescued)
        await repo.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs))
        return list(rescued)


async def _may_hold_an_edit(repo: Repo, ref: str) -> bool:
    """What changed while checks ran was put aside. In a tracked file, that may have been a person's doing."""
    attempt, aside = re.subn(r"-aside(-\w+)?$", "", ref)
    if not aside:
        return False
    changes = await repo.changes(f"{ref}^", ref)
    steps = {*await repo.changes(f"{ref}^", attempt)} if await repo.resolve(attempt) else set()
    tracked = {change.path for change in steps}
    return any(c not in steps and (not c.is_addition or c.path in tracked) for c in changes)
