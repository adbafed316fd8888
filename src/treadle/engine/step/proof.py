"""Whether checks that have passed also pass with their inputs as they were.

Edits are taken a step at a time: the step's own, then those of each earlier step that the check has
not run since. A step's edits are cleared if the check passes without them, either beside the tests
that were added since, or without those too, since a new test may need a new fixture.
"""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from treadle.checks import inputs, shell
from treadle.checks.edits import Inputs, hidden, inputs_of
from treadle.checks.patterns import matcher
from treadle.engine.ledger import Landing
from treadle.engine.step import trial
from treadle.engine.step.progress import Weakening
from treadle.engine.step.work import Work
from treadle.git.repo import Change
from treadle.plan.check import Check
from treadle.plan.clauses import ChangedPathsOnly, Command
from treadle.plan.errors import some
from treadle.plan.model import Step

#: Stands for the pre-commit hook among the checks.
HOOK = "pre-commit hook"

#: Changes to undo, by repository and path.
Undo = dict[tuple[str, str], Change]


class _Edits(NamedTuple):
    by: Landing
    edited: Undo
    new_tests: Undo


def landing_of(work: Work) -> Landing:
    changes = {name: checkout.now.changes for name, checkout in zip(work.step.repos, work.home, strict=True)}
    bases = {name: work.checkout(name).base for name in work.step.repos}
    starts = {name: base.tree if work.step.commit is None else base.head for name, base in bases.items()}
    return Landing(work.step.id, [], changes, starts, _named(work.step), inputs=work.step.check_inputs)


def _named(step: Step) -> tuple[str, ...]:
    listed = [path for check in step.checks if isinstance(check, ChangedPathsOnly) for path in check.paths]
    patterns = [
        *(own for repo in step.repos for own in step.scope_in(repo).own),
        *(f"{path}**" if path.endswith("/") else path for path in listed),
    ]
    return tuple(pattern for pattern in patterns if pattern.strip("*/"))


async def weakening(work: Work, checks: list[Check]) -> Weakening | None:
    found = Weakening()
    commands: list[Check | None] = [check for check in checks if isinstance(check.clause, Command)]
    for check in commands + [None] * (work.step.commit is not None):
        for edits in await _Probe(work, check).culprits():
            named = matcher(edits.by.named + _named(work.step))
            paths = [path for _, path in edits.edited]
            found.paths += [path for path in paths if path not in found.paths]
            found.checks += [
                name for name in [str(check.clause) if check else HOOK] if name not in found.checks
            ]
            found.commits += [commit for commit in edits.by.commits if commit not in found.commits]
            found.own |= edits.by.step == work.step.id
            if unnamed := [(repo, path) for repo, path in edits.edited if not named(path)]:
                found.diff += await _diff(work, edits.by, unnamed, found.diff)
    return found if found.paths else None


async def _diff(work: Work, by: Landing, paths: list[tuple[str, str]], so_far: str) -> str:
    text = ""
    for name, path in paths:
        change = next(change for change in by.changes[name] if change.path == path)
        patch = await work.checkout(name).repo.file_patch(change)
        text += patch if patch not in so_far else ""
    return text


def _may_matter(landing: Landing, known: dict[str, Inputs]) -> bool:
    return any(its.may_matter(c.path) for name, its in known.items() for c in landing.changes.get(name, ()))


class _Probe:
    """One check, or with `None` the pre-commit hook."""

    def __init__(self, work: Work, check: Check | None) -> None:
        self.work, self.check = work, check
        self._known: dict[tuple[frozenset[Change], str | None], bool] = {}

    async def culprits(self) -> list[_Edits]:
        work = self.work
        earlier = work.run.ledger.unseen_by(self.check.key if self.check else None, work.progress.ledger_now)
        landings = [landing_of(work), *earlier]
        known = await self._inputs(landings)
        found: list[_Edits] = []
        undo: Undo = {}
        new_tests: Undo = {}
        # Undoing all steps' edits at once would also undo a test that one added and the next gutted.
        for landing in (landing for landing in landings if _may_matter(landing, known)):
            found += await self._hidden(landing)
            edits = await self._edits(landing, known)
            new_tests |= edits.new_tests
            trying = undo | edits.edited
            if (
                not edits.edited
                or await self._passes(trying, edits)
                or await self._passes(trying | new_tests, edits)
            ):
                undo = trying
            elif not await self._first_tests(edits):
                found.append(edits)
        return found

    def _line(self) -> str:
        assert self.check
        return str(self.check.clause)

    def _where(self) -> tuple[Path, str]:
        """The repository in which the check runs, and its folder there."""
        assert self.check and isinstance(self.check.clause, Command)
        clause, folders = self.check.clause, self.work.run.plan.folders(self.work.roots)
        start = (
            folders[clause.repo] if clause.repo else folders[self.check.repo] / self.check.cwd
        ) / clause.cwd
        root = next((root for root in self.work.roots.values() if start.is_relative_to(root)), start)
        return root, os.path.relpath(start, root)

    def _changes(self, landing: Landing) -> list[tuple[str, list[Change]]]:
        return [(name, its) for name, its in landing.changes.items() if its and name in self.work.step.repos]

    async def _inputs(self, landings: list[Landing]) -> dict[str, Inputs]:
        command, found = (self._line(), Path(*self._where())) if self.check else None, {}
        for name in self.work.step.repos:
            if changes := [change for landing in landings for change in landing.changes.get(name, ())]:
                repo = self.work.checkout(name).repo
                found[name] = await inputs_of(repo, command, self.work.step.check_inputs, changes)
        return found

    async def _edits(self, landing: Landing, known: dict[str, Inputs]) -> _Edits:
        found = _Edits(landing, {}, {})
        for name, changes in self._changes(landing):
            edited, new_tests = await known[name].sort(changes)
            found.edited.update({(name, change.path): change for change in edited})
            found.new_tests.update({(name, change.path): change for change in new_tests})
        return found

    async def _hidden(self, landing: Landing) -> list[_Edits]:
        """No snapshot could bring an ignored file back after a kill, so the check is not tried without it."""
        if not self.check or self.work.step.check_inputs is not None:
            return []
        found = []
        for name, changes in self._changes(landing):
            checkout = self.work.checkout(name)
            for change in changes:
                if added := [c for c in await hidden(checkout.repo, change) if c.path not in checkout.loose]:
                    by = replace(landing, changes={name: [change, *added]})
                    found.append(_Edits(by, {(name, c.path): c for c in by.changes[name]}, {}))
        return found

    async def _narrowed(self, edits: _Edits) -> Check | None:
        """The check without its parts that merely read, or that run only what `edits` added."""
        assert self.check and isinstance(self.check.clause, Command)
        line, by_default = self._line(), self.work.step.check_inputs is None
        dropped = [
            p
            for p in shell.pipelines(line)
            if (by_default and shell.merely_reads(p)) or await self._only_new(p, edits)
        ]
        rest = shell.without(line, dropped)
        if rest is None or rest == line:
            return self.check if rest else None
        return replace(self.check, clause=replace(self.check.clause, run=rest))

    async def _only_new(self, pipeline: shell.Pipeline, edits: _Edits) -> bool:
        words, (root, cwd) = pipeline.commands[0], self._where()
        if not (name := next((name for name in edits.by.starts if self.work.roots[name] == root), None)):
            return False
        repo = self.work.run.place.repos[name]
        whole = {word: os.path.normpath(os.path.join(cwd, word)) for word in words[1:]}
        paths = {os.path.normpath(os.path.join(cwd, word.partition("::")[0])) for word in words[1:]}
        paths = {path for path in paths if os.path.lexists(root / path)}
        if paths and paths <= {path for _, path in edits.new_tests}:
            return True
        picked = shell.selectors(words)
        if not picked or (any("::" in word for word in words) and paths.intersection(whole.values())):
            return False
        for selector in picked:
            done = await repo.run("grep", "-z", "-l", "-i", "-E", "-e", selector, edits.by.starts[name], "--")
            holders = [line.partition(":")[2] for line in os.fsdecode(done.out).split("\0")]
            if done.status > 1 or any(inputs.is_input(path) or inputs.splice_for(path) for path in holders):
                return False
        return True

    async def _first_tests(self, edits: _Edits) -> bool:
        """Configuration that is added with a project's first tests has nothing to weaken."""
        if not edits.new_tests:
            return False
        repos = self.work.run.place.repos
        for name, start in edits.by.starts.items():
            paths = await repos[name].names("ls-tree", "-r", "-z", "--name-only", start)
            inline = await repos[name].run("grep", "-q", "-F", "-e", "test]", start, "--", "*.rs")
            if any(map(inputs.is_test, paths)) or not inline.status:
                return False
        for name, changes in edits.by.changes.items():
            for change in (change for change in changes if (name, change.path) in edits.edited):
                old, new = await repos[name].blob(change.old), await repos[name].blob(change.new)
                added = change.is_addition and inputs.is_config(change.path)
                if not added and not inputs.only_adds(change.path, old, new):
                    return False
        return True

    async def _passes(self, undo: Undo, edits: _Edits) -> bool:
        work, check = self.work, await self._narrowed(edits) if self.check else None
        if self.check and not check:
            return True
        key = (frozenset(undo.values()), check.key if check else None)
        if key not in self._known:
            await trial.begin(work)
            work.log.note(f"[treadle: once more, with these as they were: {some(path for _, path in undo)}]")
            changes = [
                [change for (repo, _), change in undo.items() if repo == name] for name in work.step.repos
            ]
            async with trial.undone(work, changes):
                results = await (
                    trial.check(work, [check], old_inputs=True) if check else trial.hook_once(work)
                )
            self._known[key] = all(result.passed for result in results)
        return self._known[key]
