"""Which of some changes are edits to a check's inputs, and how to undo them."""

import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from treadle.checks import inputs, shell, tooling
from treadle.checks.patterns import matcher
from treadle.git.hooks import hooks_dir
from treadle.git.repo import ABSENT, Change, Entry, Repo


class Inputs(NamedTuple):
    """One check's inputs in one repository."""

    repo: Repo
    is_whole: Callable[[str], bool]
    #: A quick test, which rules out most of the paths that have no bearing on the check.
    may_matter: Callable[[str], bool] = lambda _: True
    #: Whether files such as `package.json` are inputs in part.
    has_parts: bool = False

    async def sort(self, changes: Sequence[Change]) -> tuple[list[Change], list[Change]]:
        """The edits, as changes to undo, and the new tests."""
        edited, new_tests = [], []
        for change in changes:
            if not self.is_whole(change.path):
                if self.has_parts and (spliced := await _spliced(self.repo, change)):
                    edited.append(spliced)
            elif not change.is_addition or inputs.is_config(change.path) or await _steers(self.repo, change):
                edited.append(change)
            elif inputs.is_test(change.path):
                new_tests.append(change)
        return edited, new_tests


async def inputs_of(
    repo: Repo, command: tuple[str, Path] | None, patterns: tuple[str, ...] | None, among: Sequence[Change]
) -> Inputs:
    """`command` is a line and the folder where it starts, or `None` for the pre-commit hook."""
    if patterns is not None:
        return Inputs(repo, matcher(patterns), matcher(patterns))
    if command is None:
        hooks = hooks_dir(repo)
        return Inputs(repo, lambda path: inputs.is_hook(path) or (repo.root / path).is_relative_to(hooks))
    (line, folder), executed, words = command, set[str](), set[str]()
    if folder.is_relative_to(repo.root):
        executed = shell.scripts(line, repo.root, os.path.relpath(folder, repo.root))
    edited = {change.path for change in among if _stands_out(change.path) and not change.is_addition}
    if any(tooling.looks_like(path) and not inputs.is_input(path) for path in edited):
        words = tooling.mentions(line, repo.root, await repo.names("ls-files", "-z"))
    return Inputs(
        repo,
        lambda path: inputs.is_input(path) or path in executed or tooling.is_tooling(path, words),
        lambda path: _stands_out(path) or path in executed,
        has_parts=True,
    )


@lru_cache(1 << 16)
def _stands_out(path: str) -> bool:
    """Each new check asks this of all that the run has changed."""
    is_ignore_file = os.path.basename(path) == ".gitignore"
    return (
        is_ignore_file or inputs.is_input(path) or tooling.looks_like(path) or bool(inputs.splice_for(path))
    )


async def hidden(repo: Repo, change: Change) -> list[Change]:
    """The test configuration that an edit to a `.gitignore` keeps out of the snapshots, as additions."""
    folder, name = os.path.split(change.path)
    if name != ".gitignore":
        return []
    old, new = [(await repo.blob(entry)).splitlines() for entry in (change.old, change.new)]
    added = [line.strip() for line in new if line not in old and re.match(r"[^#!\s]", line)]
    patterns = [f"/{os.path.join(folder, p.lstrip('/'))}" if "/" in p.rstrip("/") else p for p in added]
    if not patterns:
        return []
    args = ("ls-files", "-z", "-o", "-i", "--directory", *(f"--exclude={pattern}" for pattern in patterns))
    found = []
    for path in await repo.names("--literal-pathspecs", *args, "--", folder or "."):
        if inputs.is_config(path) and (repo.root / path).is_file():
            oid = await repo.git("hash-object", "-w", "--", path)
            found.append(Change(path, Entry(ABSENT, "0" * len(oid)), Entry("100644", oid)))
    return found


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
