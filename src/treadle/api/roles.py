"""Role reviews. Only `enhance` asks an agent, and only `apply` changes a role."""

import os
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from treadle.api import StrPath
from treadle.api.ask import Unanswered, ask
from treadle.api.find import project_folder
from treadle.plan.errors import Problem, Refused, some
from treadle.process.output import last_lines
from treadle.team.roles import advice
from treadle.team.roles.evidence import Evidence
from treadle.team.roles.reviews import RoleReview, stored


def enhance(*, repo: StrPath | None = None, **flags: object) -> tuple[RoleReview, list[Problem]]:
    """Ask an advisor, and keep its review. `flags` are as for `ask`, whose warnings come back too."""
    evidence = Evidence(root := project_folder(repo))
    with tempfile.TemporaryDirectory(prefix="advisor-") as empty:
        answer = ask(advice.prompt(evidence), root, Path(empty).resolve(), advice.SCHEMA, **flags)
    if (recommendations := advice.recommendations_in(answer.message)) is None:
        said = last_lines(answer.message, 5) or "nothing"
        raise Unanswered(
            f"{answer.agent} did not answer with a JSON list of recommendations. It said: {said}"
        )
    now = datetime.now(UTC).isoformat()
    made = RoleReview(os.urandom(3).hex(), now, str(root), answer.agent, answer.usage, recommendations)
    made.refine(evidence)
    return made, answer.warnings


def reviews(*, repo: StrPath | None = None) -> list[RoleReview]:
    """This repository's, newest first."""
    return stored(project_folder(repo))


def review(name: str = "latest", *, repo: StrPath | None = None) -> RoleReview:
    """`name` is an id, a unique prefix of one, or `latest`."""
    if not (every := reviews(repo=repo)):
        raise Refused(Problem("this repository has no role review", "make one: treadle roles enhance"))
    found = every[:1] if name == "latest" else [one for one in every if name and one.id.startswith(name)]
    if len(found) != 1:
        hint = f"choose from: {some(r.id for r in every)}"
        raise Refused(Problem(f"{name!r} does not name one review", hint))
    return found[0]


def refine(name: str = "latest", *, repo: StrPath | None = None) -> RoleReview:
    """Work the items out again from the stored advice, against the files as they are now."""
    found = review(name, repo=repo)
    found.refine(Evidence(Path(found.repo)))
    return found


def apply(
    name: str = "latest",
    *,
    safe: bool = False,
    all: bool = False,
    selected: Sequence[str] = (),
    repo: StrPath | None = None,
) -> RoleReview:
    """`safe` is the additions, and `all` the replacements too. Removals and conflicts must be `selected`."""
    found = review(name, repo=repo)
    if not (safe or all or selected):
        hint = "use --safe for the additions, or --selected ITEM,ITEM"
        raise Refused(Problem("say which items to apply", hint))
    found.apply(("addition", "replacement") if all else ("addition",) if safe else (), selected)
    return found


def reject(name: str = "latest", *, repo: StrPath | None = None) -> RoleReview:
    """Close a review. What was applied stays."""
    found = review(name, repo=repo)
    found.rejected = True
    found.save()
    return found
