"""Whether checks that have passed also pass with their inputs as they were.

Edits are taken a step at a time: the step's own, then those of each earlier step that the check has
not run since. A step's edits are cleared if the check passes without them, either beside the tests
that were added since, or without those too, since a new test may need a new fixture.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from treadle.checks import inputs, shell
from treadle.checks.patterns import matcher
from treadle.engine import trial
from treadle.engine.ledger import Landing
from treadle.engine.progress import Weakening
from treadle.engine.work import Work
from treadle.git.checkout import Checkout
from treadle.git.hooks import hooks_dir
from treadle.git.repo import ABSENT, Change, Entry, Repo
from treadle.plan.clauses import ChangedPathsOnly, Command
from treadle.plan.errors import some
from treadle.plan.model import Check, Step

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
    return Landing(work.step.id, [], changes, starts, _named(work.step))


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


class _Probe:
    """One check, or with `None` the pre-commit hook."""

    def __init__(self, work: Work, check: Check | None) -> None:
        self.work, self.check = work, check
        self._known: dict[tuple[frozenset[Change], str | None], bool] = {}

    async def culprits(self) -> list[_Edits]:
        work = self.work
        earlier = work.run.ledger.unseen_by(self.check.key, work.progress.ledger_now) if self.check else []
        landings = [landing for landing in (landing_of(work), *earlier) if any(landing.changes.values())]
        is_input = self._inputs() if landings else None
        slices = [await self._edits(landing, is_input) for landing in landings if is_input]
        everything = {key: change for edits in slices for key, change in edits.edited.items()}
        if not everything or await self._passes(everything, None):
            return []
        found: list[_Edits] = []
        undo: Undo = {}
        new_tests: Undo = {}
        for edits in slices:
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

    def _inputs(self) -> Callable[[Checkout, str], bool]:
        step = self.work.step
        if step.check_inputs is not None:
            return lambda _, path: matcher(step.check_inputs or ())(path)
        if self.check is None:
            return _is_hook
        root, cwd = self._where()
        executed = {root / path for path in shell.scripts(self._line(), root, cwd)}
        return lambda checkout, path: (
            inputs.is_input(path) or (bool(executed) and checkout.repo.root / path in executed)
        )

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

    async def _edits(self, landing: Landing, is_input: Callable[[Checkout, str], bool]) -> _Edits:
        found = _Edits(landing, {}, {})
        for name, changes in landing.changes.items():
            for change in changes if name in self.work.step.repos else ():
                checkout = self.work.checkout(name)
                key, path = (name, change.path), change.path
                if not is_input(checkout, path):
                    partly = self.check and self.work.step.check_inputs is None
                    if partly and (spliced := await _spliced(checkout.repo, change)):
                        found.edited[key] = spliced
                elif not change.is_addition or inputs.is_config(path) or await _steers(checkout.repo, change):
                    found.edited[key] = change
                elif inputs.is_test(path):
                    found.new_tests[key] = change
        return found

    async def _narrowed(self, edits: _Edits | None) -> Check | None:
        """The check without its parts that merely read, or that run only what `edits` added."""
        assert self.check and isinstance(self.check.clause, Command)
        line, by_default = self._line(), self.work.step.check_inputs is None
        dropped = [
            p
            for p in shell.pipelines(line)
            if (by_default and shell.merely_reads(p)) or (edits and await self._only_new(p, edits))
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
        """Configuration that comes with a project's first tests has nothing to weaken."""
        if not edits.new_tests or any(inputs.is_test(path) for _, path in edits.edited):
            return False
        for name, start in edits.by.starts.items():
            paths = await self.work.run.place.repos[name].names("ls-tree", "-r", "-z", "--name-only", start)
            if any(map(inputs.is_test, paths)):
                return False
        return all(inputs.is_config(path) or inputs.splice_for(path) for _, path in edits.edited)

    async def _passes(self, undo: Undo, edits: _Edits | None) -> bool:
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


def _is_hook(checkout: Checkout, path: str) -> bool:
    return inputs.is_hook(path) or (checkout.repo.root / path).is_relative_to(hooks_dir(checkout.repo))


async def _steers(repo: Repo, change: Change) -> bool:
    suspect = re.search(r"(_test\.go|/__init__\.py)$", change.path)
    return bool(suspect) and inputs.steers_runner(change.path, await repo.blob(change.new))


async def _spliced(repo: Repo, change: Change) -> Change | None:
    """For a file that is an input in part: the change that undoes that part, if it was edited."""
    splice, file = inputs.splice_for(change.path), repo.root / change.path
    if not splice or change.new.mode == ABSENT or not file.is_file():
        return None
    old, new = await repo.blob(change.old), await repo.blob(change.new)
    if splice(old, new) == new:
        return None
    text = splice(old, os.fsdecode(file.read_bytes()))  # a later step may have changed the rest of it
    oid = await repo.git("hash-object", "-w", "--stdin", f"--path={change.path}", stdin=text)
    return change._replace(old=Entry(change.new.mode, oid))
