"""What a run has landed, in order: each step's edits, and the checks that ran on them."""

import json
from collections.abc import Iterable, Mapping
from sqlite3 import Connection

import msgspec

from treadle.checks.junit import Tests
from treadle.git.repo import Change
from treadle.journal import queries
from treadle.journal.recorder import Recorder
from treadle.plan.check import Check
from treadle.plan.clauses import ChangedPathsOnly
from treadle.process.secrets import Secrets


class Landing(msgspec.Struct):
    step: str
    commits: list[str]
    #: By repository.
    changes: dict[str, list[Change]]
    #: What each repository was before.
    starts: dict[str, str]
    #: The patterns by which the step's own scope names files.
    named: tuple[str, ...]
    #: The keys of the checks that passed on it.
    checked: list[str] = []
    #: The edited check inputs, its own or earlier steps', that it put before a person or was allowed.
    flagged: list[str] = []
    #: The tests of the checks that may be red, as they now stand.
    red: dict[str, Tests] = {}
    #: A person said no to those, or had the step redone without an answer, so they stay suspect.
    rejected: bool = False
    #: The step's `check_inputs`.
    inputs: tuple[str, ...] | None = None


class Ledger:
    def __init__(self, journal: Recorder) -> None:
        self._journal = journal
        self.landings = recorded_landings(journal.db, journal.id)

    def add(self, landing: Landing, checks: list[Check]) -> None:
        self._journal.add_landing(
            landing.step, msgspec.to_builtins(landing), [check.dump() for check in checks]
        )
        self.landings.append(landing)

    def doubt(self, step: str) -> None:
        self._journal.reject_landing(step)
        for landing in self.landings:
            landing.rejected |= landing.step == step

    def red(self, count: int, at_start: Mapping[str, Tests]) -> Mapping[str, Tests]:
        """A test that one of the first `count` landings has mended or added must stay so."""
        latest = (landing.red for landing in reversed(self.landings[:count]) if landing.red)
        return {**at_start, **next(latest, {})} if at_start else {}

    def unseen_by(self, check: str | None, count: int) -> list[Landing]:
        """Of the first `count` landings, all since a check last ran, newest first, less what is settled.

        `None` is the pre-commit hook, which has seen them all.
        """
        found = []
        settled: set[str] = set()
        suspect = {path for landing in self.landings[:count] if landing.rejected for path in landing.flagged}
        seen = check is None
        for landing in reversed(self.landings[:count]):
            seen = seen or check in landing.checked
            if seen and not suspect:
                break
            settled.update(() if landing.rejected else landing.flagged)
            if not seen and not settled:
                found.append(landing)
                continue
            changes = {
                repo: [c for c in changes if c.path not in settled and (not seen or c.path in suspect)]
                for repo, changes in landing.changes.items()
            }
            found.append(msgspec.structs.replace(landing, changes=changes))
        return found


def recorded_landings(db: Connection, run: str, step: str | None = None) -> list[Landing]:
    return [
        msgspec.convert(json.loads(row["landing"]) | {"rejected": bool(row["rejected"])}, Landing)
        for row in queries.landings(db, run, step)
    ]


def lasting(checks: Iterable[Check]) -> list[Check]:
    """Those that still mean something beside other steps' changes."""
    return [check for check in checks if not isinstance(check.clause, ChangedPathsOnly)]


def recorded_checks(db: Connection, run: str, step: str, secrets: Secrets) -> list[Check] | None:
    """A step's own checks when it last landed, if this journal knows."""
    rows = queries.landings(db, run, step)
    return (
        [Check.load(one) for one in json.loads(secrets.unmask(rows[-1]["checks"], in_json=True))]
        if rows
        else None
    )
