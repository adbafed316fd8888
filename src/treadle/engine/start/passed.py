"""Whether the steps that an earlier start has passed still count."""

from collections.abc import Mapping
from sqlite3 import Row

from treadle.engine.start.continuation import Continuation
from treadle.git.repo import Repo
from treadle.journal import queries
from treadle.plan.errors import Problem
from treadle.plan.model import Step


async def check_passed(
    found: Continuation, passed: list[Step], run: Row, repos: Mapping[str, Repo], persisted: set[str]
) -> None:
    """A passed step counts while its text is the same, and its commit, or a rebased one, is on the branch."""
    on_branch = [await repo.trailers(run["id"], run["start"]) for repo in repos.values()] if passed else []
    for step in (step for step in passed if step.id not in found.kept):
        row = found.rows[step.id]
        commits = queries.commits(row)
        now = [commit for commits_of in on_branch for commit in commits_of.get(step.id, [])]
        if row["fingerprint"] != step.fingerprint and str(step.source) not in persisted:
            cause = "its text has changed since"
        elif row["kept"] or len(now) >= len(commits):
            if commits and not row["kept"] and not {*commits} <= {*now}:
                found.rebased[step.id] = now[-len(commits) :]
            continue
        elif all([await _on_a_branch(commit, repos) for commit in commits]):  # a hook dropped the trailers
            continue
        else:
            cause = f"its commit {commits[0][:10]} is no longer on the branch"
        hint = f"run it again: --redo {step.id}; count it as done: --keep {step.id}; start over: --fresh"
        found.problems.append(Problem(f"the step {step.id} passed in run {run['id']}, but {cause}", hint))


async def _on_a_branch(commit: str, repos: Mapping[str, Repo]) -> bool:
    return any([await repo.is_ancestor(commit, "HEAD") for repo in repos.values()])
