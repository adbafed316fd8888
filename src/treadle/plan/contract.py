"""A step's contract, as people have amended and relaxed it."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from treadle.plan.clauses import KINDS, ChangedPathsOnly, Clause
from treadle.plan.model import Step


def amended(step: Step, edits: Iterable[Mapping[str, Any]]) -> Step:
    """Each edit has a clause's `key`, and either the `clause` to add or none, which drops them all.

    One that `widens` lets more paths change than the contract did.
    """
    own = [check for check in step.checks if check not in step.project_checks]
    relaxed = list(step.relaxed)
    for edit in edits:
        if not edit.get("clause"):
            own = [check for check in own if check.key != edit["key"]]
            relaxed.append(edit["key"])
            continue
        if edit.get("widens"):
            relaxed.append(edit["key"])
        new = convert(edit["clause"], KINDS[edit["key"]])
        if isinstance(new, ChangedPathsOnly) and (old := path_list(own, new.repo, step)):
            own.remove(old)
            new = replace(old, paths=tuple(dict.fromkeys(old.paths + new.paths)))
        own += [] if new in own else [new]
    return replace(step, checks=(*own, *step.project_checks), relaxed=tuple(dict.fromkeys(relaxed)))


def path_list(checks: Iterable[Clause], repo: str | None, step: Step) -> ChangedPathsOnly | None:
    """The `changed_paths_only` of one of a step's repositories."""
    lists = (check for check in checks if isinstance(check, ChangedPathsOnly))
    return next((old for old in lists if (old.repo or step.repos[0]) == (repo or step.repos[0])), None)
