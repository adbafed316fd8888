"""Bringing a run's own branch into the user's. All of it lands, checked where it lands, or none does."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal

from treadle.engine.after.land_gate import LandGate, Unlanded as Unlanded
from treadle.engine.after.scratch import scratch_worktree
from treadle.engine.homes.place import branch_of
from treadle.engine.homes.rescue import rescue, uncommitted
from treadle.git import worktrees
from treadle.git.commits import Commit, commits, has_own_changes, is_stranded
from treadle.git.hooks import Refusal, hooked_message, make_commit
from treadle.git.repo import Repo
from treadle.git.trunk import fast_forward
from treadle.journal import flows, home, queries
from treadle.journal.recorder import Recorder
from treadle.plan.errors import Problem, Refused, some
from treadle.plan.model import Furnishing

Way = Literal["linear", "squash", "ff"]


class Homecoming:
    def __init__(self, journal: Recorder, repo: Repo, furnishing: Furnishing) -> None:
        self.journal, self.repo, self.furnishing = journal, repo, furnishing
        self.run = queries.run_row(journal.db, journal.id)
        self.branch = branch_of(journal.id)
        self.workdir = home.worktrees(journal.id) / "tree"

    async def land(self, way: Way) -> list[str]:
        """The commits that the branch has gained."""
        repo, run = self.repo, self.journal.id
        head, theirs = await repo.head(), await repo.resolve(f"refs/heads/{self.branch}")
        if not head or not theirs or head.branch == self.branch:
            raise Refused(
                Problem(f"the branch {self.branch} must exist, and another be checked out in {repo.root}")
            )
        await self.refuse_loose_work()
        starts = await self._starts()
        own = await self._not_landed(head.commit, theirs, starts)
        tip = head.commit
        if own:
            async with scratch_worktree(repo, self.furnishing, self.journal.secrets) as scratch:
                gate = LandGate(self.journal, scratch, self._advice())
                await gate.look_back(head.commit, starts, own)
                try:
                    tip = await self._build(way, head.commit, theirs, own, gate)
                except Refusal as refusal:
                    raise Unlanded(
                        f"the {refusal.who} refused the commit:\n{refusal.output}\n{self._advice()}"
                    ) from None
        if await repo.head() != head:
            raise Unlanded("the branch moved while the checks ran; try again")
        if obstacle := await fast_forward(repo, head, tip, f"treadle: land {run}"):
            raise Refused(Problem(f"landing would overwrite your edits: {obstacle}", "commit or stash them"))
        await self.leave(f"on {head.branch or 'HEAD'}", head.branch)
        return [commit.id for commit in await commits(repo, tip, f"^{head.commit}")]

    async def refuse_loose_work(self) -> None:
        if not worktrees.exists(self.workdir):
            return
        inner = Repo(self.workdir, self.repo.pool)
        if loose := await uncommitted(inner):
            cause = f"the run's worktree {self.workdir} has uncommitted changes: {some(loose)}"
            raise Refused(Problem(cause, "commit them there, or undo them"))
        if (head := await inner.head()) and await is_stranded(self.repo, head.commit):
            cause = f"the run's worktree {self.workdir} has commits on a detached HEAD ({head.commit[:10]})"
            raise Refused(Problem(cause, f"put them on {self.branch}, or on a branch of their own"))

    async def _starts(self) -> list[str]:
        """Where the run began, and where its branch did: a run that has landed can leave again."""
        log = await self.repo.git(
            "log", "--walk-reflogs", "--format=%H %gs", f"refs/heads/{self.branch}", "--"
        )
        made = [line.split()[0] for line in log.splitlines() if " branch: Created from " in line]
        return [commit for commit in (self.run["start"], *made) if await self.repo.resolve(f"{commit}^0")]

    async def _not_landed(self, tip: str, theirs: str, starts: list[str]) -> list[Commit]:
        """What is there already, picked by hand or by a landing that was cut short, is not landed twice."""
        copies = await self.repo.trailers(self.journal.id, theirs)
        there = Counter({(self.journal.id, step): len(found) for step, found in copies.items()})
        own = []
        for commit in await commits(self.repo, theirs, *(f"^{one}" for one in (tip, *starts))):
            steps = Counter((mark.run, mark.step) for mark in commit.marks)
            if steps and steps <= there:
                there -= steps
            else:
                own.append(commit)
        return own

    async def _build(self, way: Way, tip: str, theirs: str, own: list[Commit], gate: LandGate) -> str:
        repo, ours = self.repo, {commit.id for commit in own}
        # The branch may have lost commits that the run began on. Those are not the run's to bring.
        others = [c.id for c in await commits(repo, theirs, f"^{tip}") if c.id not in ours]
        ahead = not others and await repo.is_ancestor(tip, theirs)
        if way == "ff" and not ahead:
            raise Unlanded(
                f"the branch has moved, so it cannot be fast-forwarded to {self.branch}; --squash merges it"
            )
        if way == "squash":
            base = others[-1] if others else await repo.git("merge-base", tip, theirs)
            message = await hooked_message(repo, self._squash_message(own), None, self.furnishing.timeout)
            new = await make_commit(repo, await self._merged(base, tip, theirs, "the run"), tip, message)
            if not ahead or not ours <= gate.checked:
                await gate.whole(new, hook=True)
            self.journal.mark(flows.SQUASHED, commit=new)
            return new
        if ahead:
            new = theirs
            for commit in own:
                if commit.marks and commit.id not in gate.checked:
                    await gate.one(commit, commit.id)
        else:
            new = await self._replay(tip, own, gate)
        if not all(commit.marks for commit in own):  # a person's commits have no checks of their own
            await gate.whole(new, hook=False)
        return new

    async def _replay(self, tip: str, own: list[Commit], gate: LandGate) -> str:
        for merge in own:
            if len(merge.parents) > 1 and await has_own_changes(self.repo, merge):
                raise Unlanded(
                    f"the merge {merge.id[:10]} on {self.branch} has changes of its own, which a linear "
                    "history would lose. Nothing has landed. To land it all as one commit, use --squash."
                )
        for commit in (commit for commit in own if len(commit.parents) == 1):
            tree = await self._merged(commit.parents[0], tip, commit.id, repr(commit.subject))
            if await self.repo.changes(tip, tree):
                tip = await make_commit(self.repo, tree, tip, commit.message, commit.author)
                await gate.one(commit, tip)
        return tip

    async def _merged(self, base: str, tip: str, commit: str, what: str) -> str:
        tree, conflicts = await self.repo.merge(base, tip, commit)
        if conflicts:
            raise Unlanded(f"{what} conflicts with the branch in {some(conflicts)}\n{self._advice()}")
        return tree

    def _advice(self) -> str:
        return (
            f"Nothing has landed. Rebase {self.branch} in {self.workdir}, mend that commit, and land again; "
            "or commit a fix on top, and land with --squash."
        )

    def _squash_message(self, own: list[Commit]) -> str:
        name = self.run["description"] or Path(json.loads(self.run["paths"])[0]).stem
        listed = "".join(f"- {commit.subject}\n" for commit in own)
        text = f"feat: {name}\n\n{listed}\n" if len(own) > 1 else f"{own[0].subject}\n\n"
        return text + "".join(str(mark) for commit in own for mark in commit.marks)

    async def leave(self, where: str, branch: str | None = None) -> list[str]:
        """The run now lives in the user's checkout, so a longer plan goes on there. Says what it rescued."""
        repo, journal = self.repo, self.journal
        kept = await rescue(repo, self.workdir, journal.id) if worktrees.exists(self.workdir) else None
        landed = await repo.trailers(journal.id, self.run["start"])
        with journal.together(durable=True):
            rows = queries.step_rows(journal.db, journal.id)
            for name in landed.keys() & rows.keys():
                journal.step(name, commits=landed[name][-max(1, len(queries.commits(rows[name]))) :])
            journal.run(repos=dict.fromkeys(queries.repos(self.run), str(repo.root)))
            journal.run(workdir=str(repo.root), branch=branch, state="passed", reason=None)
            journal.run(next=f"treadle diff {journal.id}")
            journal.event("run.landed", f"landed {where}")
        await worktrees.remove(repo.root, self.workdir)
        await repo.git("update-ref", f"refs/treadle/{journal.id}/_branch", f"refs/heads/{self.branch}")
        await repo.run("branch", "-D", self.branch)
        with suppress(OSError):
            home.worktrees(journal.id).rmdir()
        return [f"its worktree had {kept}"] if kept else []
