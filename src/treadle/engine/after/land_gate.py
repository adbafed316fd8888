"""What a tree must pass before `land` puts it on the branch: the hook, the checks, and rule 4."""

import json
from collections.abc import Iterable, Sequence

from treadle.checks.edits import inputs_of
from treadle.checks.patterns import matcher
from treadle.checks.site import Result
from treadle.engine.after.scratch import Scratch, places_of
from treadle.engine.homes.place import branch_of
from treadle.engine.ledger import Landing, lasting, recorded_checks, recorded_landings
from treadle.git.commits import Commit, commits
from treadle.git.repo import Change
from treadle.journal import queries
from treadle.journal.recorder import Recorder
from treadle.plan.check import Check
from treadle.plan.clauses import Command
from treadle.plan.errors import Failed, some


class Unlanded(Failed):
    """The run's work does not fit the branch as it now is. Nothing was changed."""


class LandGate:
    #: The branch as it is, the run's commits, and those that the branch gained without the run seeing them.
    _tip: str
    _own: list[Commit]
    _between: list[Commit]

    def __init__(self, journal: Recorder, scratch: Scratch, advice: str) -> None:
        self._journal, self._scratch, self._advice = journal, scratch, advice
        self._repo, self._run = scratch.worktree.origin, queries.run_row(journal.db, journal.id)
        self._landings = recorded_landings(journal.db, journal.id)
        #: The commits that were checked as they stand. Trailers survive a rebase, and proof does not.
        self.checked = {commit for landing in self._landings for commit in landing.commits}

    async def look_back(self, tip: str, starts: list[str], own: list[Commit]) -> None:
        seen = [*starts, *[commit.id for commit in own if commit.id in self.checked][-1:]]
        self._tip, self._own = tip, own
        self._between = await commits(self._repo, tip, *(f"^{commit}" for commit in seen))

    async def one(self, commit: Commit, new: str) -> None:
        """`new` stands for one of the run's commits."""
        await self._verify(new, [commit], self._checks([commit]), commit.subject, hook=True)

    async def whole(self, new: str, *, hook: bool) -> None:
        checks = self._checks(self._own)
        if not all(commit.marks for commit in self._own):  # the run's last checks stand for those
            db, run, secrets = self._journal.db, self._journal.id, self._journal.secrets
            each = (recorded_checks(db, run, landing.step, secrets) for landing in reversed(self._landings))
            checks += next(filter(None, each), [])
        await self._verify(new, self._own, lasting(checks), "the run", hook=hook)

    async def _verify(
        self, new: str, own: list[Commit], checks: list[Check], what: str, *, hook: bool
    ) -> None:
        between = lasting(self._checks(self._between))
        broken = await self._scratch.pre_commit(self._journal.id, new) if hook else None
        if failed := [broken] if broken else await self._failures(new, [*checks, *between]):
            listed = (f"  {result.check}\n{result.output}" for result in failed)
            raise Unlanded(
                "\n".join([f"merged onto the branch, {what} fails its checks:", *listed, self._advice])
            )
        # Each side's checks now meet the other side's edits for the first time.
        await self._unweakened(new, self._tip, between, self._landings_of(own))
        for commit in [commit for landing in self._landings_of(own) for commit in landing.commits][-1:]:
            if await self._repo.resolve(f"{commit}^0"):
                await self._unweakened(new, commit, lasting(checks), self._landings_of(self._between))

    async def _unweakened(self, new: str, old: str, checks: list[Check], landings: list[Landing]) -> None:
        """The checks, which knew the commit `old`, must not need what `landings` did to their inputs."""
        unsettled = {
            change.path
            for landing in landings
            for changes in landing.changes.values()
            for change in changes
            if change.path not in landing.flagged and not matcher(landing.named)(change.path)
        }
        changes = [c for c in await self._repo.changes(old, new) if c.path in unsettled] if unsettled else []
        for check in {check.key: check for check in checks}.values() if changes else ():
            if not isinstance(check.clause, Command):
                continue
            async with self._scratch.at(new) as checkout:
                command = (str(check.clause), checkout.repo.root / check.cwd / check.clause.cwd)
                inputs = await inputs_of(checkout.repo, command, landings[-1].inputs, changes)
                edited, new_tests = await inputs.sort(changes)
            if not edited or not await self._failures(new, [check], edited):
                continue
            if not new_tests or await self._failures(new, [check], edited + new_tests):
                raise Unlanded(
                    f"merged onto the branch, {check.clause} passes only with the edits to "
                    f"{some(change.path for change in edited)}, which nobody has approved.\nNothing has "
                    f"landed. If they are right, merge {branch_of(self._journal.id)} by hand, and land again."
                )

    async def _failures(self, commit: str, checks: list[Check], undo: Sequence[Change] = ()) -> list[Result]:
        places, red = places_of(self._run, self._repo.root), json.loads(self._run["red"])
        results = await self._scratch.check(self._journal.id, commit, checks, places, red, undo)
        return [result for result in results.values() if not result.passed]

    def _checks(self, of: Iterable[Commit]) -> list[Check]:
        db, secrets = self._journal.db, self._journal.secrets
        marks = (mark for commit in of for mark in commit.marks)
        return [check for mark in marks for check in recorded_checks(db, mark.run, mark.step, secrets) or []]

    def _landings_of(self, of: Iterable[Commit]) -> list[Landing]:
        marks = (mark for commit in of for mark in commit.marks)
        return [one for mark in marks for one in recorded_landings(self._journal.db, mark.run, mark.step)]
