"""A parallel group: each child has a worktree and a copy of the artifacts, and only artifacts come back."""

import asyncio
import copy
import filecmp
import shutil
from collections import Counter
from collections.abc import Awaitable, Callable
from sqlite3 import Row

from treadle.engine.flow import outset
from treadle.engine.flow.artifacts import ARTIFACT, SESSION, Artifacts
from treadle.engine.homes.rescue import rescue, uncommitted
from treadle.engine.homes.worktree import Worktree
from treadle.engine.run import Run
from treadle.engine.step.decide import AWAITING, Failure
from treadle.git import worktrees
from treadle.journal import flows, home, queries
from treadle.plan.errors import some
from treadle.plan.flow import Parallel, Stage
from treadle.plan.naming import safe_name

Failures = dict[str, Failure]
Visit = Callable[[Run, Stage, str], Awaitable[Failures]]


async def run_group(run: Run, group: Parallel, address: str, visit: Visit) -> Failures:
    journal = run.journal
    if flows.mark(journal.db, run.id, address).get("merged"):
        return {}
    slots, head = asyncio.Semaphore(group.jobs), await run.place.main.git("rev-parse", "HEAD")
    children = [_Child(run, stage, f"{address}/{stage.slot}") for stage in group.body]
    failures: Failures = {}
    if unseen := await uncommitted(run.place.main):
        run.warn(address, f"its children start at HEAD, and will not see the uncommitted {some(unseen)}")

    async def turn(child: _Child) -> None:
        async with slots:
            failures.update(found := await child.work(head, visit))
        if any(one.halts or (group.cancel_on_bail and one.code != AWAITING) for one in found.values()):
            for task in tasks:
                if task is not asyncio.current_task():
                    task.cancel()

    tasks = [asyncio.create_task(turn(child)) for child in children if not child.is_done]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION) if tasks else None
    finally:
        for task in tasks:
            task.cancel()
        endings = await asyncio.gather(*tasks, return_exceptions=True)
    if error := next((ending for ending in endings if isinstance(ending, Exception)), None):
        raise error
    for child in children if failures else ():
        child.settle("pending", "cancelled, since another child bailed")
    done = [child for child in children if child.is_done]
    if failures and (
        group.bail_policy == "any"
        or not done
        or any(f.halts or f.code == AWAITING for f in failures.values())
    ):
        return failures
    for name, failure in failures.items():
        run.warn(name, f"the group goes on without it, since its bail_policy is 'all': {failure.text}")
    for child in children:
        await child.leave()
    _merge(run, done, address)
    for child in children:
        shutil.rmtree(home.artifacts(run.id, child.address), ignore_errors=True)
    return {}


class _Child:
    def __init__(self, parent: Run, stage: Stage, address: str) -> None:
        self.parent, self.stage, self.address = parent, stage, address
        self.store = Artifacts(parent.journal, address, parent.artifacts)
        path = home.worktrees(parent.id) / safe_name(address)
        self.worktree = Worktree(parent.place.origin, path, parent.plan.furnishing)

    @property
    def is_done(self) -> bool:
        return bool(flows.mark(self.parent.journal.db, self.parent.id, self.address).get("left"))

    async def work(self, head: str, visit: Visit) -> Failures:
        parent, folder = self.parent, self.store.folder
        if not folder.exists():  # by a rename, so that half a copy is never taken for the whole
            shutil.rmtree(aside := folder.with_suffix(".new"), ignore_errors=True)
            shutil.copytree(parent.artifacts.folder, aside, symlinks=True).rename(folder)
        await self.worktree.open(head)
        run = copy.copy(parent)
        run.place, run.artifacts, run.current = await parent.place.beside(self.worktree), self.store, set()
        assert run.plan.flow
        name = "--".join([run.id, *self.address.split("/")[-2:]])
        run.env = outset.variables(run.plan.flow, name, run.plan.root, self.worktree.path, folder)
        try:
            async with asyncio.timeout(self.stage.timeout):
                failures = await visit(run, self.stage, self.address)
        except TimeoutError:
            self.settle("failed", cause := f"it was ended at its timeout of {self.stage.timeout:g} s")
            return {self.address: Failure("timeout", cause)}
        if not failures:
            await self.leave(done=True)
        return failures

    def settle(self, state: str, reason: str) -> None:
        """Say what has become of the steps that were cut short."""
        for name, row in self._rows().items():
            if row["state"] == "running" or (row["state"] == "waiting" and not row["approval"]):
                self.parent.journal.step(name, state=state, reason=reason)
                self.parent.ended(self.parent.steps[name])

    async def leave(self, *, done: bool = False) -> None:
        """Its code changes are kept under a ref, and its worktree goes."""
        run, path = self.parent, self.worktree.path
        if worktrees.exists(path) and (kept := await rescue(run.place.origin, path, run.id)):
            run.warn(self.address, f"a parallel child's code does not come back: {kept}")
        with run.journal.together():
            for name in self._rows():
                run.journal.step(name, progress=None)
            if done:
                run.journal.mark(self.address, left=True)
        if path.exists():
            await self.worktree.remove()

    def _rows(self) -> dict[str, Row]:
        rows = queries.step_rows(self.parent.journal.db, self.parent.id)
        return {name: row for name, row in rows.items() if f"{name}/".startswith(f"{self.address}/")}


def _merge(run: Run, children: list[_Child], address: str) -> None:
    """A file or a key that several children have made comes back once for each: `CHILD/FILE`, `KEY/CHILD`."""
    target = run.artifacts.folder
    made = {
        child: [
            name
            for path in child.store.folder.rglob("*")
            if path.is_file()
            and not path.is_symlink()
            and (name := str(path.relative_to(child.store.folder)))
            if not (target / name).is_file() or not filecmp.cmp(path, target / name)
        ]
        for child in children
        if child.store.folder.exists()  # after a redo, the others have come back already
    }
    is_redo = len(made) < len(children)
    files = Counter(name for names in made.values() for name in names)
    keys = Counter(key for child in children for key, bound in child.store.own.items() if bound)
    with run.journal.together(durable=True):
        for child, names in made.items():
            slot = child.stage.slot
            apart = f"{slot}.d" if slot in files or (target / slot).is_file() else slot
            homes = {
                name: f"{apart}/{name}"
                if files[name] > 1 or (is_redo and (target / apart / name).is_file())
                else name
                for name in names
            }
            for name, new in homes.items():
                (target / new).parent.mkdir(parents=True, exist_ok=True)
                (target / new).unlink(missing_ok=True)
                shutil.copy2(child.store.folder / name, target / new)
            for key, bound in child.store.own.items():
                if bound:
                    moved = homes.get(bound.uri.removeprefix(SESSION).removeprefix(ARTIFACT))
                    uri = SESSION + moved if moved and moved.startswith(f"{apart}/") else bound.uri
                    run.artifacts.bind(f"{key}/{slot}" if keys[key] > 1 else key, bound._replace(uri=uri))
        run.journal.mark(address, merged=True)
