"""Which unfinished steps of an earlier start go on, and which must first be cleared away."""

from collections.abc import Collection, Mapping
from sqlite3 import Row

from treadle.engine.homes.place import Place
from treadle.engine.start.continuation import Continuation
from treadle.engine.step.progress import Progress
from treadle.git.marks import why
from treadle.git.repo import Repo
from treadle.git.trunk import finish_fast_forward
from treadle.plan.errors import Problem, some


async def place_unfinished(
    found: Continuation, rows: Mapping[str, Row], sources: Collection[str], place: Place, in_use: bool
) -> None:
    """`sources` are the plan's files that an agent could have changed."""
    for name, row in rows.items():
        if not (progress := Progress.load(row["progress"])):
            continue
        if progress.lane:
            await _in_lane(found, name, progress, place.main)
        elif in_use:
            await _in_checkout(found, name, progress, () if place.worktree else sources, place.repos)
        else:
            cause = f"run {found.earlier} left the step {name} unfinished in this checkout"
            found.problems.append(Problem(cause, "go on without --worktree, or start over: --fresh"))


async def _in_lane(found: Continuation, name: str, progress: Progress, repo: Repo) -> None:
    if progress.phase == "landing" and (commit := progress.commits[0]):
        await finish_fast_forward(repo, commit, why(name))
    if not found.continues:
        return
    found.lanes.add(progress.lane)
    if name in found.redo:
        found.leftovers[name] = progress
    elif any(step.id == name for step in found.todo):
        found.unfinished[name] = progress


async def _in_checkout(
    found: Continuation, name: str, progress: Progress, sources: Collection[str], repos: Mapping[str, Repo]
) -> None:
    for repo, base, tree in zip(map(repos.get, progress.repos), progress.bases, progress.trees, strict=True):
        usable = repo and all([await repo.resolve(f"{one}^{{tree}}") for one in (base.tree, tree)])
        if usable and repo and (head := await repo.head()) and head.ref == base.ref:
            continue
        if found.continues and not usable:
            found.problems.append(
                Problem(f"the snapshots of the step {name} are gone", "start over: --fresh")
            )
        elif found.continues:
            back = base.ref.removeprefix("refs/heads/") if base.ref != "HEAD" else f"--detach {base.head}"
            cause = f"run {found.earlier} left the step {name} unfinished on another branch"
            found.problems.append(Problem(cause, f"go back: git switch {back}; or start over here: --fresh"))
        return
    # It goes on if nothing new has to come before it.
    waiting = (step.id for step in found.todo if step.id == name or _is_new(found.rows.get(step.id)))
    goes_on = found.continues and name not in found.redo and next(waiting, None) == name
    goes_on = goes_on and any(step.id == name and step.repos == progress.repos for step in found.todo)
    (found.unfinished if goes_on else found.leftovers)[name] = progress
    if name in found.kept:
        progress.ignored = None
        return
    suspects = found.edited_sources.intersection(
        sources if progress.phase == "agent" else progress.touched_sources
    )
    if goes_on and suspects:
        cause = f"the agent of {name} may have changed the plan itself: {some(sorted(suspects))}"
        found.problems.append(Problem(cause, f"put that back; or, if it is as you want it: --keep {name}"))
    elif progress.touched_sources:
        found.edited_sources -= suspects  # not a person's edits, so they are cleared with the rest


def _is_new(row: Row | None) -> bool:
    """Whether a step that is to run has not just been tried, and failed or been passed over for it."""
    return row is None or not (
        row["state"] in ("failed", "blocked") or (row["reason"] or "").startswith("it needs")
    )
