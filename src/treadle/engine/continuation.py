"""What an earlier run means for this start: which steps are done, and what was left unfinished."""

from collections.abc import Callable, Mapping
from sqlite3 import Connection, Row
from typing import Literal

from msgspec import Struct

from treadle.engine.endings import PRODUCT_BLOCKED
from treadle.engine.executor import Executor
from treadle.engine.land import why
from treadle.engine.local import Local
from treadle.engine.place import Place
from treadle.engine.progress import Progress
from treadle.git.locate import checkout_id
from treadle.git.repo import Repo
from treadle.git.trunk import finish_fast_forward
from treadle.journal import flows, queries
from treadle.plan.errors import Problem, Refused, some, suggest
from treadle.plan.model import TICKED, Plan, Step, find_step


class Start(Struct, frozen=True, kw_only=True):
    """How the user asked for the run to start."""

    #: The run to go on with, where it was named.
    resume: str | None = None
    #: Whether there must be a run to go on with.
    must_continue: bool = False
    fresh: bool = False
    redo: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    #: Which of the selected steps to do again, beyond `redo`.
    again: Literal["all", "passed"] | None = None
    #: With `fresh`: whether the steps that the last run passed count in this one.
    carry: bool = False
    #: For a new run: its id, what it is for, and its boss.
    id: str | None = None
    description: str | None = None
    parent: str | None = None
    trust_env: bool = False
    #: The options that a later `resume` uses again.
    remembered: Mapping[str, object] = {}
    executor_for: Callable[[Plan], Executor] = lambda _: Local()


class Continuation(Struct, kw_only=True):
    #: The latest run of this plan here, and whether this start goes on with it.
    earlier: str | None = None
    continues: bool = False
    rows: dict[str, Row] = {}
    todo: list[Step] = []
    #: The step that goes on in the checkout, and those whose changes must first be cleared from it.
    unfinished: dict[str, Progress] = {}
    leftovers: dict[str, Progress] = {}
    #: Passed steps that now count whatever has become of them, and those whose commits were rebased.
    kept: set[str] = set()
    rebased: dict[str, list[str]] = {}
    edited_sources: frozenset[str] = frozenset()
    redo: set[str] = set()
    #: Steps that count as passed though this run has not run them, with their columns.
    imported: dict[str, dict[str, object]] = {}
    #: The lanes that hold unfinished work.
    lanes: set[int] = set()
    #: A gate has reported its block, or a person has said no, so the run stays as it is.
    held: bool = False
    problems: list[Problem] = []


async def survey(
    db: Connection, plan: Plan, start: Start, place: Place, earlier: Row | None, continues: bool, in_use: bool
) -> Continuation:
    """Without `in_use`, the run is about to leave this checkout for a worktree."""
    found = Continuation(earlier=earlier["id"] if earlier else None, continues=continues)
    if plan.flow:
        return _flow(db, plan, start, found)
    found.redo, found.kept = (_ids(plan, words, found.problems) for words in (start.redo, start.keep))
    rows = queries.step_rows(db, earlier["id"]) if earlier else {}
    found.rows = rows if continues else {}
    passed = {name for name, row in found.rows.items() if row["state"] == "passed"}
    selected = {step.id for step in plan.steps if not step.skip}
    carried = rows if start.carry else {}
    if not earlier and (start.carry or not start.fresh):
        found.imported = {
            name: {"reason": "from progress.log", "proof": "claimed"} for name in plan.completed
        }
        carried = _from_another_default(db, plan)
    for name, row in carried.items():
        if row["state"] == "passed":
            columns = {column: row[column] for column in ("proof", "commits", "answer", "approval")}
            found.imported[name] = {"reason": f"from run {row['run']}", **columns}
    found.redo |= _only_rehearsed(plan, carried or found.rows) - found.kept
    found.redo |= {"all": selected, "passed": selected & (passed | found.imported.keys()), None: set()}[
        start.again
    ]
    found.imported = {name: columns for name, columns in found.imported.items() if name not in found.redo}
    done = passed - found.redo
    wanted = selected | {s.id for s in plan.steps if s.skip == TICKED and _despite_its_tick(found, s.id)}
    found.todo = [s for s in plan.steps if s.id in wanted and s.id not in done and s.id not in found.imported]
    met = selected | done | found.imported.keys()
    for step in found.todo if plan.strict_needs else ():
        if lacking := [need for need in step.needs or () if need not in met]:
            cause = f"blocked_by_dependency: {step.id} needs {some(lacking)}, which has not passed"
            found.problems.append(Problem(cause, f"run {lacking[0]} first, or name it too"))
    for name, row in found.rows.items():
        found.held |= _holds(row, name in found.redo)
    if start.must_continue and not (continues and found.todo):
        found.problems.append(
            Problem("there is no unfinished run of this plan to resume", "leave out --resume")
        )
    if not earlier or found.held:
        return found
    before = queries.sources(db, earlier["id"])
    paths = before.keys() | plan.sources.keys()
    # An edit that `amend --persist` made is neither an agent's, nor a new text for a step that has passed.
    edits = queries.contract_edits(db, earlier["id"])
    persisted = {
        edit["file"] for edit in edits if "file" in edit and edit["digest"] == plan.sources.get(edit["file"])
    }
    found.edited_sources = frozenset(path for path in paths if before.get(path) != plan.sources.get(path))
    before = {path: before[path] for path in before.keys() - persisted - plan.lists}
    # A new run that commits nothing has no need of a clean tree.
    matters = continues or start.fresh or any(step.commit is not None for step in found.todo)
    for name, row in rows.items():
        if not matters or not (progress := Progress.load(row["progress"])):
            continue
        if progress.lane:
            await _place_lane(found, name, progress, place.main)
        elif in_use:
            await _place_unfinished(found, name, progress, {} if place.worktree else before, place.repos)
        else:
            cause = f"run {found.earlier} left the step {name} unfinished in this checkout"
            found.problems.append(Problem(cause, "go on without --worktree, or start over: --fresh"))
    if continues:
        await _check_passed(
            found, [step for step in plan.steps if step.id in done], earlier, place.repos, persisted
        )
    return found


def _holds(row: Row, redone: bool) -> bool:
    rejected = (asked := queries.approval(row)) and asked.state == "rejected" and not redone
    return bool(rejected) or row["reason"] == PRODUCT_BLOCKED


def _flow(db: Connection, plan: Plan, start: Start, found: Continuation) -> Continuation:
    """Which of its steps run again is found only by walking it."""
    assert plan.flow
    found.rows = queries.step_rows(db, found.earlier) if found.earlier and found.continues else {}
    found.redo = {*start.redo}
    stages = [name for name in found.rows if name.startswith(plan.flow.root.slot)]  # since the last graft
    for name in found.redo.difference(stages):
        found.problems.append(Problem(f"--redo: no stage is at {name!r}", suggest(name, stages)))
    found.held = any(_holds(row, name in found.redo) for name, row in found.rows.items())
    done = found.rows and flows.mark(db, str(found.earlier), plan.flow.root.slot).get("done")
    found.todo = [] if done and not found.redo else list(plan.steps)
    return found


def _despite_its_tick(found: Continuation, name: str) -> bool:
    """Whether it is being redone, or was cut short as it landed. A step at rest was ticked by a person."""
    progress = Progress.load(found.rows[name]["progress"]) if name in found.rows else None
    return name in found.redo or bool(progress and (progress.was_ticked or progress.phase != "rest"))


def _from_another_default(db: Connection, plan: Plan) -> dict[str, Row]:
    """The steps of a packet's latest run, from when another of its repositories was the default."""
    run = queries.latest_at(db, plan.address)
    row = queries.run_row(db, run) if run else None
    others = {checkout_id(root) for root in plan.repos.values() if root != plan.root}
    fits = row and row["address"] == plan.address and row["checkout"] in others
    return queries.step_rows(db, run) if run and fits else {}


def _only_rehearsed(plan: Plan, rows: Mapping[str, Row]) -> set[str]:
    """What the simulated agent has passed does not count for a real one."""
    passed = {name: row for name, row in rows.items() if row["state"] == "passed" and not row["kept"]}
    simulated = {name for name, row in passed.items() if row["agent"] == "simulated"}
    return {s.id for s in plan.steps if s.id in simulated and not s.skip and s.agent.name != "simulated"}


async def _place_lane(found: Continuation, name: str, progress: Progress, repo: Repo) -> None:
    if progress.phase == "landing" and (commit := progress.commits[0]):
        await finish_fast_forward(repo, commit, why(name))
    if not found.continues:
        return
    found.lanes.add(progress.lane)
    if name in found.redo:
        found.leftovers[name] = progress
    elif any(step.id == name for step in found.todo):
        found.unfinished[name] = progress


def _ids(plan: Plan, words: tuple[str, ...], problems: list[Problem]) -> set[str]:
    try:
        return {find_step(plan.steps, word).id for word in words}
    except Refused as refused:
        problems += refused.problems
        return set()


async def _check_passed(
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


async def _place_unfinished(
    found: Continuation,
    name: str,
    progress: Progress,
    sources: Mapping[str, str | None],
    repos: Mapping[str, Repo],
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
