"""Bringing a run's own branch into the user's. All of it lands, checked where it lands, or none does."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from treadle.engine.ledger import recorded_checks
from treadle.engine.place import branch_of
from treadle.engine.scratch import Scratch, scratch_worktree
from treadle.git import worktrees
from treadle.git.checkout import furnished
from treadle.git.commits import Commit, commits
from treadle.git.hooks import Refusal, hooked_message, make_commit
from treadle.git.ignore import caches_in
from treadle.git.repo import Repo
from treadle.git.trunk import fast_forward
from treadle.journal import home, queries
from treadle.journal.recorder import Recorder
from treadle.plan.clauses import ChangedPathsOnly
from treadle.plan.errors import Problem, Refused, TreadleError, some
from treadle.plan.model import Check, Furnishing

Way = Literal["linear", "squash", "ff"]


class Unlanded(TreadleError):
    """The run's work does not fit the branch as it now is. Nothing was changed."""


class Homecoming:
    def __init__(self, journal: Recorder, repo: Repo, furnishing: Furnishing) -> None:
        self.journal, self.repo, self.furnishing = journal, repo, furnishing
        self.run = queries.run_row(journal.db, journal.id)
        self.branch = branch_of(journal.id)
        self.workdir = Path(self.run["workdir"])

    async def land(self, way: Way) -> list[str]:
        """The commits that the branch has gained."""
        repo, run = self.repo, self.journal.id
        head, theirs = await repo.head(), await repo.resolve(f"refs/heads/{self.branch}")
        if not head or not theirs or head.branch == self.branch:
            raise Refused(
                Problem(f"the branch {self.branch} must exist, and another be checked out in {repo.root}")
            )
        await self._refuse_loose_work()
        # What is there already, picked by hand or by a landing that was cut short, is not landed twice.
        there = await repo.trailers(run, self.run["start"])
        own = await commits(repo, theirs, f"^{head.commit}", options=("--no-merges",))
        own = [c for c in own if not (c.marks and all(m.run == run and m.step in there for m in c.marks))]
        tip = head.commit
        if own:
            async with scratch_worktree(repo, self.furnishing, self.journal.secrets) as scratch:
                try:
                    tip = await self._build(way, head.commit, theirs, own, scratch)
                except Refusal as refusal:
                    raise Unlanded(f"the {refusal.who} refused the commit:\n{refusal.output}") from None
        if await repo.head() != head:
            raise Unlanded("the branch moved while the checks ran; try again")
        if obstacle := await fast_forward(repo, head, tip, f"treadle: land {run}"):
            raise Refused(Problem(f"landing would overwrite your edits: {obstacle}", "commit or stash them"))
        await self._tidy(head.branch)
        return [commit.id for commit in await commits(repo, tip, f"^{head.commit}")]

    async def _refuse_loose_work(self) -> None:
        if worktrees.exists(self.workdir):
            loose = await uncommitted(Repo(self.workdir, self.repo.pool))
            if loose:
                cause = f"the run's worktree {self.workdir} has uncommitted changes: {some(loose)}"
                raise Refused(Problem(cause, "commit them there, or undo them"))

    async def _build(self, way: Way, tip: str, theirs: str, own: list[Commit], scratch: Scratch) -> str:
        repo = self.repo
        ahead = await repo.is_ancestor(tip, theirs)
        if way == "ff" and not ahead:
            raise Unlanded(f"the branch has moved, so it cannot be fast-forwarded to {self.branch}")
        between = [
            check for commit in await commits(repo, tip, f"^{theirs}") for check in self._checks(commit, True)
        ]
        if ahead and way != "squash":
            new = theirs
        elif way == "squash":
            base = await repo.git("merge-base", tip, theirs)
            message = await hooked_message(repo, self._squash_message(own), None, self.furnishing.timeout)
            new = await make_commit(repo, await self._merged(base, tip, theirs, "the run"), tip, message)
        else:
            new = tip
            for commit in own:
                tree = await self._merged(commit.parents[0], new, commit.id, repr(commit.subject))
                if await repo.changes(new, tree):
                    new = await make_commit(repo, tree, new, commit.message, commit.author)
                    await self._verify(scratch, new, [*self._checks(commit, False), *between], commit.subject)
        by_hand = any(not commit.marks for commit in own) or bool(
            await repo.git("rev-list", "--merges", theirs, f"^{tip}")
        )
        if by_hand or (way == "squash" and not ahead):  # no check has seen this tree
            await self._verify(
                scratch,
                new,
                [*between, *(c for commit in own for c in self._checks(commit, True))],
                "the run",
            )
        return new

    async def _merged(self, base: str, tip: str, commit: str, what: str) -> str:
        tree, conflicts = await self.repo.merge(base, tip, commit)
        if conflicts:
            raise Unlanded(f"{what} conflicts with the branch in {some(conflicts)}\n{self._advice()}")
        return tree

    async def _verify(self, scratch: Scratch, commit: str, checks: Sequence[Check], what: str) -> None:
        folder = self.repo.root / json.loads(self.run["paths"])[0]
        places = {"packet": folder if folder.is_dir() else folder.parent}
        results = await scratch.check(commit, checks, places, json.loads(self.run["red"]))
        if failed := [f"  {result.check}\n{result.output}" for result in results if not result.passed]:
            raise Unlanded(
                "\n".join([f"merged onto the branch, {what} fails its checks:", *failed, self._advice()])
            )

    def _advice(self) -> str:
        return f"Nothing has landed. Rebase {self.branch} in {self.workdir}, mend it there, and land again."

    def _checks(self, commit: Commit, lasting: bool) -> list[Check]:
        found = []
        for mark in commit.marks:
            found += recorded_checks(self.journal.db, mark.run, mark.step, self.journal.secrets) or []
        return [check for check in found if not (lasting and isinstance(check.clause, ChangedPathsOnly))]

    def _squash_message(self, own: list[Commit]) -> str:
        name = Path(json.loads(self.run["paths"])[0]).stem
        listed = "".join(f"- {commit.subject}\n" for commit in own)
        text = f"feat: {name}\n\n{listed}\n" if len(own) > 1 else f"{own[0].subject}\n\n"
        return text + "".join(str(mark) for commit in own for mark in commit.marks)

    async def _tidy(self, branch: str | None) -> None:
        """The run now lives in the user's checkout, so a longer plan goes on there."""
        repo, journal = self.repo, self.journal
        landed = await repo.trailers(journal.id, self.run["start"])
        with journal.together(durable=True):
            rows = queries.step_rows(journal.db, journal.id)
            for name in landed.keys() & rows.keys():
                journal.step(name, commits=landed[name][-max(1, len(queries.commits(rows[name]))) :])
            journal.run(repos=dict.fromkeys(queries.repos(self.run), str(repo.root)))
            journal.run(workdir=str(repo.root), branch=branch, state="passed", reason=None)
            journal.run(next=f"treadle diff {journal.id}")
            journal.event("run.landed", f"landed on {branch or 'HEAD'}")
        worktrees.remove(repo.root, self.workdir)
        await repo.git("update-ref", f"refs/treadle/{journal.id}/_branch", f"refs/heads/{self.branch}")
        await repo.run("branch", "-D", self.branch)
        with suppress(OSError):
            home.worktrees(journal.id).rmdir()


async def uncommitted(repo: Repo) -> list[str]:
    """What differs from HEAD in one of our worktrees, beyond caches and what `copy` and `setup` put there."""
    ours = tuple(furnished(repo))
    status = await repo.status()
    return [p for p, code in status.items() if code != "??" or not (caches_in(p) or p.startswith(ours))]
