"""Moving a lane's work onto the tip of the branch."""

import re
from pathlib import Path
from typing import NamedTuple

from treadle.checks.site import Result
from treadle.engine.step.trial import has_pre_commit
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.plan.errors import some
from treadle.process.pool import both


class Merge(NamedTuple):
    tip: str
    #: How many landings `tip` has.
    landings: int
    #: The step's tree, on its own base and on the tip.
    own: str
    tree: str
    conflicts: list[str]
    #: Whether it adds anything to the tip.
    is_new: bool


async def onto_tip(work: Work) -> Merge | None:
    """If the branch has moved since the step began, its work merged onto the tip. No file is written."""
    checkout, run = work.home[0], work.run
    tip, landings = (await run.gate.tip()).commit, len(run.ledger.landings)
    if tip == checkout.base.head:
        return None
    if work.trees != work.progress.trees:  # the hook and the checks will run again
        await put_back(work, work.progress.trees, by="the hook and the checks")
    await work.keep()
    own = await checkout.stage()
    (tree, conflicts), at_tip = await both(
        checkout.repo.merge(checkout.base.head, tip, own), checkout.repo.resolve(f"{tip}^{{tree}}")
    )
    return Merge(tip, landings, own, tree, conflicts, tree != at_tip)


def needs_judging(work: Work, merge: Merge) -> bool:
    return bool(merge.conflicts or work.checks_after(merge.landings) or has_pre_commit(work))


async def catch_up(work: Work, merge: Merge) -> None:
    """Put the merged work in the lane, where it must be judged again."""
    lane, progress = work.lane, work.progress
    assert lane
    checkout, repo = lane.checkout, lane.checkout.repo
    tip, landed, own, merged, conflicts, _ = merge
    tree = await checkout.with_changes(await repo.changes(own, merged)) if checkout.loose else merged
    moved = await repo.changes(checkout.base.head, tip)
    await checkout.absorb(moved, tip)
    # If we die from here on, a resume puts these trees in place.
    progress.phase, progress.trees, progress.tips, progress.ledger_now = "checks", [tree], [tip], landed
    progress.merged, progress.unmerged = not conflicts, conflicts
    work.save(durable=True)
    await checkout.show(tree)
    await lane.rest_on(tip, moved)
    progress.phase, work.followed = "judge", True
    work.say(
        "step.merged",
        f"merged onto {tip[:10]}{f', with conflicts in {some(conflicts)}' if conflicts else ''}",
    )


def conflicts(work: Work) -> list[Result]:
    """A conflict stands until an agent has been told of it, and for as long as any marker is left."""
    progress, root = work.progress, work.home[0].repo.root
    for path in progress.unmerged:
        lines, opened = _count_markers(root / path)
        progress.markers.setdefault(path, max(0, lines - 3 * opened))
    paths = dict.fromkeys(progress.unmerged)
    for change in work.home[0].now.changes if progress.markers else ():
        lines, opened = _count_markers(root / change.path)
        if opened or lines > progress.markers.get(change.path, lines):
            paths[change.path] = None
    if not paths:
        return []
    advice = (
        "Other steps have landed, and your change has been merged onto them. In the files below, make both "
        "changes work, and remove every conflict marker. The upper side is what has landed, and the lower "
        "is yours. A file with no markers is binary, or was deleted or renamed by one side.\n"
    )
    return [Result(f"it conflicts with what has landed: {some(paths)}", False, advice + "\n".join(paths))]


def _count_markers(file: Path) -> tuple[int, int]:
    """How many lines of a file look like conflict markers, and how many open a conflict of ours."""
    text = file.read_bytes() if file.is_file() else b""
    markers = re.findall(rb"(?m)^(?:<{7,}|>{7,})(?: .*)?\r?$|^={7}\r?$", text)
    return len(markers), sum(bool(re.match(rb"<+ [0-9a-f]{40}", marker)) for marker in markers)
