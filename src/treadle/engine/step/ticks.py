"""A step whose source is a list: its done mark is made at landing, and an agent's edits are put back."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from treadle.engine.step.work import Work
from treadle.git import indexes
from treadle.git.checkout import Checkout
from treadle.git.history import untangle
from treadle.git.repo import Entry, Repo
from treadle.journal import queries
from treadle.journal.recorder import Recorder
from treadle.plan.model import TICKED, Plan, Step
from treadle.process.files import replace_durably

_RECORD = "list"


class _Before(msgspec.Struct):
    """The list as an agent found it. This is on disk for as long as the agent runs."""

    path: bytes
    data: bytes
    run: str
    branch: str
    head: str
    #: The ref for what the agent makes of it.
    aside: str


async def in_tree(work: Work, checkout: Checkout, tree: str) -> str:
    """`tree` with the step ticked, if it holds the list. The staged index then has that tree."""
    if not (work.step.tick and (path := work.list_path)):
        return tree
    repo = checkout.repo
    listed = await repo.names("--literal-pathspecs", "ls-tree", "-z", tree, "--", path)
    for mode, _, oid in (line.split()[:3] for line in listed):
        old = os.fsencode(await repo.blob(Entry(mode, oid)))
        if (new := work.step.tick(old)) and new != old:
            await repo.git("read-tree", "--reset", "-i", tree, index=checkout.staged_index)
            ticked = Entry(mode, await _store(repo, new))
            return await indexes.edit(repo, checkout.staged_index, {path: ticked})
    return tree


def on_disk(work: Work) -> None:
    """Tick the file itself, which git may not track. This can be done twice."""
    step, place = work.step, work.run.place
    if not step.tick:
        return
    path = place.main.root / work.list_path if work.list_path else step.source
    if place.worktree and not (work.list_path and path.is_file()):
        work.say("work.tick", f"{path.name} is not on the run's branch, so 'treadle land' will tick it")
    elif trouble := _tick(step, path):
        work.run.warn(step.id, trouble)
    work.run.current.difference_update(work.home)


def brought_home(plan: Plan, journal: Recorder) -> None:
    """A run's branch has landed. If the list was not on it, this is when its items become true."""
    rows = queries.step_rows(journal.db, journal.id)
    for step in (step for step in plan.steps if step.tick and step.skip != TICKED and step.id in rows):
        passed = (rows[step.id]["state"], rows[step.id]["fingerprint"]) == ("passed", step.fingerprint)
        if passed and (trouble := _tick(step, step.source)):
            journal.event("warning", trouble, step.id, severity="warning")


def _tick(step: Step, path: Path) -> str | None:
    """Returns why not, if it could not."""
    assert step.tick
    try:
        if (new := step.tick(old := path.read_bytes())) is None:
            return f"not ticked, since {path.name} does not have the item as it was read"
        if new != old:
            replace_durably(path, new)
    except OSError as error:
        return f"not ticked in {path.name}: {error.strerror}"
    return None


@asynccontextmanager
async def guarded(work: Work) -> AsyncIterator[None]:
    """Around an agent in the user's checkout, where the next start reads the list, tracked or not."""
    path, checkout = work.step.source, work.home[0]
    if not work.step.tick or work.worktree or not path.is_file():
        yield
        return
    base, aside = checkout.base, f"{work.attempt_ref}-list"
    before = _Before(os.fsencode(path), path.read_bytes(), work.run.id, base.ref, base.head, aside)
    replace_durably(checkout.repo.private / _RECORD, msgspec.json.encode(before))
    try:
        yield
    finally:
        if said := await put_back(checkout.repo):
            work.say("work.put_back", said)


async def put_back(repo: Repo) -> str | None:
    """Undo an agent's edit to the list, also after a kill. Returns what to say of it, if there was one."""
    if not (record := repo.private / _RECORD).exists():
        return None
    before, said = msgspec.json.decode(record.read_bytes(), type=_Before), None
    path = Path(os.fsdecode(before.path))
    now = path.read_bytes() if path.is_file() else b""
    if now != before.data and not await _is_a_persons(repo, before, path):
        blob = await _store(repo, now)
        await repo.update_refs("treadle: keep", {(ref := f"{before.aside}-{blob[:8]}"): blob})
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_durably(path, before.data)
        said = f"put back {path.name}, which changed during the agent's turn (kept under {ref})"
    record.unlink()
    return said


async def _is_a_persons(repo: Repo, before: _Before, path: Path) -> bool:
    """Whether the list has changed by a switch of branch, or by a commit that is not the agent's."""
    if not (head := await repo.head()) or head.ref != before.branch:
        return True
    if head.commit == before.head:
        return False
    theirs, _ = await untangle(repo, head.ref, before.head, head.commit, before.run)
    return any(repo.root / change.path == path for change in await repo.changes(before.head, theirs))


async def _store(repo: Repo, data: bytes) -> str:
    return await repo.git("hash-object", "-w", "--stdin", stdin=os.fsdecode(data))
