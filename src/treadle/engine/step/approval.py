"""What a person is asked: whether a step may land, and whether edited checks still count."""

from treadle.engine.step.work import Work
from treadle.journal import queries
from treadle.journal.records import Approval
from treadle.plan.digest import digest

#: Beyond this, the diff in the journal is cut. `treadle diff` has it all.
DIFF_SIZE = 100_000


async def for_step(work: Work) -> Approval | None:
    """The question, unless this exact work has been approved."""
    if not work.step.approve:
        return None
    whole = work.step.wiring and work.step.wiring.asks
    start = queries.run_row(work.run.journal.db, work.run.id)["start"] if whole else None
    spans = [(c, start or c.base.tree, tree) for c, tree in zip(work.home, work.progress.trees, strict=True)]
    changes = [await checkout.repo.changes(old, new) for checkout, old, new in spans]
    key = digest(ascii([[(change.path, change.new) for change in some] for some in changes]).encode())
    if (given := _given(work)) and (given.kind, given.state, given.key) == ("step", "approved", key):
        return None
    diff = "".join(
        [await checkout.repo.patch(old, checkout.now.tree, "--patch") for checkout, old, _ in spans]
    )
    paths = [path for checkout, paths in work.paths() for path in work.shown(checkout, paths)]
    paths = [change.path for change in changes[0]] if whole else paths
    return Approval("step", "needed", paths, _cut(diff), [], key)


def for_edits(work: Work, commits: list[str]) -> Approval | None:
    """For a step that has landed. Its own edits are covered by an approval of the whole step."""
    found = work.progress.weakening
    given = _given(work) if work.step.approve or work.step.control else None
    covered = (
        found
        and given
        and (given.kind, given.state) == ("step", "approved")
        and {*found.paths} <= {*given.paths}
    )
    if not found or not found.diff or covered:
        return given
    # An earlier iteration's question may still be open.
    first = given if given and given.state == "needed" else Approval("edits", "needed", [], "", [])
    suspects = [*(commits if found.own else []), *found.commits, *first.commits]
    return Approval(
        "edits",
        "needed",
        first.paths + found.paths,
        _cut(first.diff + found.diff),
        list(dict.fromkeys(suspects)),
    )


def _given(work: Work) -> Approval | None:
    return queries.approval(queries.step_row(work.run.journal.db, work.run.id, work.step.id))


def _cut(diff: str) -> str:
    return diff if len(diff) <= DIFF_SIZE else f"{diff[:DIFF_SIZE]}\n[cut here]\n"
