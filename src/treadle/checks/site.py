"""Where checks run, and what they yield."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from treadle.checks.junit import Tests
from treadle.git.repo import Repo
from treadle.plan.clauses import Clause
from treadle.process.output import Log
from treadle.process.pool import Pool


class Site(Struct, frozen=True, kw_only=True):
    #: These two are set for each check.
    cwd: Path = Path()
    repo: str = ""
    repos: Mapping[str, Repo]
    #: Every name that a check may use for a folder.
    places: Mapping[str, Path]
    #: For each repository, the paths that the step changed, and the user's own untracked files.
    changed: Mapping[str, Sequence[str]]
    left_alone: Mapping[str, frozenset[str]] = {}
    env: Mapping[str, str]
    timeout: float = 0
    pool: Pool
    log: Log

    def base(self, clause: Clause) -> Path:
        return self.places[clause.repo] if clause.repo else self.cwd

    def repo_name(self, clause: Clause) -> str:
        return clause.repo or self.repo


class Result(Struct, frozen=True):
    check: str
    passed: bool
    #: Why it failed: the end of its output.
    output: str = ""
    #: It could not judge the work.
    fault: bool = False
    #: The files that it was allowed to write.
    regenerated: tuple[Path, ...] = ()
    #: It passed only when it was run again.
    flaky: bool = False
    #: What its JUnit report says.
    tests: Tests | None = None
    #: The end of its output, if it passed.
    printed: str = ""
