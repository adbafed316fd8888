"""What an earlier run means for this start: which steps are done, and which are to do."""

from collections.abc import Mapping
from sqlite3 import Connection, Row

from treadle.engine.homes.place import Place
from treadle.engine.start.continuation import Continuation, Start
from treadle.engine.start.passed import check_passed
from treadle.engine.start.unfinished import place_unfinished
from treadle.engine.step.decide import PRODUCT_BLOCKED
from treadle.engine.step.progress import Progress
from treadle.git.locate import checkout_id
from treadle.journal import flows, queries
from treadle.plan.errors import Problem, Refused, some, suggest
from treadle.plan.model import TICKED, Plan, find_step


async def survey(
    db: Connection, plan: Plan, start: Start, place: Place, earlier: Row | None, continues: bool, in_use: bool
) -> Continuation:
    """Without `in_use`, the run is about to leave this checkout for a worktree."""
    found = Continuation(earlier=earlier["id"] if earlier else None, continues=continues)
    if plan.flow:
        return _flow(db, plan, start, found)
    rows = queries.step_rows(db, earlier["id"]) if earlier else {}
    found.rows = rows if continues else {}
    done = _choose(db, plan, start, found, rows)
    found.held = any(_holds(row, name in found.redo) for name, row in found.rows.items())
    if start.must_continue and not (continues and found.todo):
        found.problems.append(
            Problem("there is no unfinished run of this plan to resume", "leave out --resume")
        )
    if not earlier or found.held:
        return found
    before = queries.sources(db, earlier["id"])
    paths = before.keys() | plan.sources.keys()
    found.edited_sources = frozenset(path for path in paths if before.get(path) != plan.sources.get(path))
    # An edit that `amend --persist` made is neither an agent's, nor a new text for a step that has passed.
    edits = queries.contract_edits(db, earlier["id"])
    persisted = {
        edit["file"] for edit in edits if "file" in edit and edit["digest"] == plan.sources.get(edit["file"])
    }
    # A new run that commits nothing has no need of a clean tree.
    if continues or start.fresh or any(step.commit is not None for step in found.todo):
        await place_unfinished(found, rows, before.keys() - persisted - plan.lists, place, in_use)
    if continues:
        passed = [step for step in plan.steps if step.id in done]
        await check_passed(found, passed, earlier, place.repos, persisted)
    return found


def _choose(db: Connection, plan: Plan, start: Start, found: Continuation, rows: dict[str, Row]) -> set[str]:
    """Fill in what is to do. Returns the steps that this run has passed, and that stay so."""
    found.redo, found.kept = (_ids(plan, words, found.problems) for words in (start.redo, start.keep))
    passed = {name for name, row in found.rows.items() if row["state"] == "passed"}
    selected = {step.id for step in plan.steps if not step.skip}
    carried = rows if start.carry else {}
    if not found.earlier and (start.carry or not start.fresh):
        found.imported = {
            name: {"reason": "from progress.log", "proof": "claimed"} for name in plan.completed
        }
        carried = _from_another_default(db, plan)
    for name, row in carried.items():
        if row["state"] == "passed":
            columns = {column: row[column] for column in ("proof", "commits", "answer", "approval")}
            found.imported[name] = {"reason": f"from run {row['run']}", **columns}
    found.redo |= _only_rehearsed(plan, carried or found.rows) - found.kept
    if start.again:
        found.redo |= selected if start.again == "all" else selected & (passed | found.imported.keys())
    found.imported = {name: columns for name, columns in found.imported.items() if name not in found.redo}
    done = passed - found.redo
    wanted = selected | {s.id for s in plan.steps if s.skip == TICKED and _despite_its_tick(found, s.id)}
    found.todo = [s for s in plan.steps if s.id in wanted and s.id not in done and s.id not in found.imported]
    met = selected | done | found.imported.keys()
    for step in found.todo if plan.strict_needs else ():
        if lacking := [need for need in step.needs or () if need not in met]:
            cause = f"blocked_by_dependency: {step.id} needs {some(lacking)}, which has not passed"
            found.problems.append(Problem(cause, f"run {lacking[0]} first, or name it too"))
    return done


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


def _ids(plan: Plan, words: tuple[str, ...], problems: list[Problem]) -> set[str]:
    try:
        return {find_step(plan.steps, word).id for word in words}
    except Refused as refused:
        problems += refused.problems
        return set()
