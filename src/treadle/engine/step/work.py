"""A step's work: its home, its progress, and the refs under which its changes are kept."""

import json
import os
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from treadle.checks.ignored import IgnoredFiles
from treadle.checks.site import Result
from treadle.engine.homes.worktree import Worktree
from treadle.engine.ledger import lasting
from treadle.engine.run import Run
from treadle.engine.step.decide import agent_after
from treadle.engine.step.progress import Progress
from treadle.git.checkout import Checkout
from treadle.git.marks import agent_mark
from treadle.journal import queries
from treadle.plan.check import Check
from treadle.plan.contract import amended
from treadle.plan.model import Step
from treadle.plan.naming import safe_name


class Work:
    def __init__(
        self, run: Run, step: Step, home: Sequence[Checkout], progress: Progress, lane: Worktree | None
    ) -> None:
        self.run, self.step, self.home, self.progress, self.lane = run, step, home, progress, lane
        self.worktree = lane or run.place.worktree
        #: What its checks said when they last ran on its work.
        self.results: dict[str, Result] = {}
        self.log = run.log(step)
        self.cwd = home[0].repo.root / step.cwd
        self.ignored = [IgnoredFiles(checkout.repo) for checkout in home]
        #: Paths that are in the agent's own commits, whatever the working tree now says.
        self.committed: list[set[str]] = [set() for _ in home]
        #: Whether a person has committed since this step was taken up.
        self.followed = False
        #: The ref of the last snapshot that was kept, and what was kept under it.
        self.ref: str | None = None
        self._taken_up_at = progress.seq
        self._held: dict[Checkout, dict[str, str]] = {}
        self._kept: dict[tuple[Path, str, str], tuple[str, str, str]] = {}

    @property
    def changed(self) -> bool:
        return any(checkout.now.changes for checkout in self.home)

    @property
    def is_aside(self) -> bool:
        """Whether it works beside the run's own checkout or worktree."""
        return bool(self.lane) or self.run.place.is_aside

    @property
    def trees(self) -> list[str]:
        return [checkout.now.tree for checkout in self.home]

    @property
    def list_path(self) -> str | None:
        """Where the repository has the list that this step is ticked in."""
        source, root = self.step.source, self.run.plan.root
        return str(source.relative_to(root)) if self.step.tick and source.is_relative_to(root) else None

    @property
    def attempt_ref(self) -> str:
        return f"refs/treadle/{self.run.id}/{safe_name(self.step.id)}/{self.progress.seq}"

    @property
    def is_kept(self) -> bool:
        """Whether the attempt's ref may be taken."""
        return self._taken_up_at == self.progress.seq or any(
            ref == self.attempt_ref for _, ref, _ in self._kept
        )

    @property
    def marks(self) -> dict[str, str]:
        progress = self.progress
        marks = {"RUN": self.run.id, "STEP": self.step.id, "ATTEMPT": progress.number, "LANE": progress.lane}
        imports = self.worktree.env(self.step.env) if self.worktree else {}
        named = {f"TREADLE_{name}": str(value) for name, value in marks.items()}
        return self.run.env | named | imports | {"GIT_REFLOG_ACTION": agent_mark(self.run.id)}

    @property
    def roots(self) -> dict[str, Path]:
        """Each of the plan's repositories, where this step sees it."""
        own = {name: checkout.repo.root for name, checkout in zip(self.step.repos, self.home, strict=True)}
        return self.run.plan.repos | own

    @property
    def checks(self) -> list[Check]:
        return self.checks_after(self.progress.ledger_now)

    def checks_after(self, landings: int) -> list[Check]:
        """Its own, and those of the steps that have landed since it began. Each runs once."""
        found = {check.key: check for check in self.step.placed(self.step.checks)}
        for landing in self.run.ledger.landings[self.progress.ledger_start : landings]:
            if other := self.run.steps.get(landing.step):
                found |= {c.key: c for c in lasting(other.placed(other.checks)) if c.key not in found}
        return list(found.values())

    def read_amendments(self) -> None:
        name = self.step.wiring.stage if self.step.wiring else self.step.id  # alike in each pass of a loop
        if edits := queries.contract_edits(self.run.journal.db, self.run.id, name):
            self.step = amended(
                self.run.steps[self.step.id],
                json.loads(self.run.secrets.unmask(json.dumps(edits), in_json=True)),
            )
        if self.step.escalate:
            self.step = replace(
                self.step, agent=agent_after(self.progress.history, self.run.steps[self.step.id])
            )

    def checkout(self, name: str) -> Checkout:
        return self.home[self.step.repos.index(name)]

    @asynccontextmanager
    async def guarded(self) -> AsyncIterator[None]:
        """Around any program that may run an agent's code."""
        # It may run `git gc`. At rest it is the baseline, which has no run yet to own a ref.
        for checkout in self.home if self.progress.phase != "rest" else ():
            if refs := self._to_hold(checkout):
                await checkout.repo.update_refs("treadle: keep", refs)
        guards = [self.run.place.guards[name] for name in self.step.repos]
        async with AsyncExitStack() as stack:
            for guard in [*guards, *([self.worktree.guard] if self.worktree and self.is_aside else [])]:
                await stack.enter_async_context(guard.watch(partial(self.run.warn, self.step.id)))
            yield

    def paths(self) -> Iterator[tuple[Checkout, list[str]]]:
        """Everything that the step has changed."""
        for checkout, committed in zip(self.home, self.committed, strict=True):
            yield (
                checkout,
                sorted({change.path for change in checkout.now.changes} | committed - {self.list_path}),
            )

    def shown(self, checkout: Checkout, paths: Collection[str]) -> list[str]:
        prefix = f"{self.step.repos[self.home.index(checkout)]}:" if len(self.home) > 1 else ""
        return [prefix + path for path in paths]

    def say(self, type: str, text: str) -> None:
        self.log.note(f"[treadle: {text}]")
        self.run.journal.event(type, text, self.step.id)

    def save(self, *, durable: bool = False, **columns: object) -> None:
        self.progress.bases = [checkout.base for checkout in self.home]
        with self.run.journal.together(durable=durable):
            self.run.journal.step(self.step.id, progress=self.progress.dump(), **columns)

    async def rest(self) -> None:
        """Leave the last snapshot kept, and in the working tree only."""
        await self.keep()
        for checkout in await self.indexes_owned():
            await checkout.unstage()
        self.progress.phase, self.progress.trees = "rest", self.trees

    @asynccontextmanager
    async def staged(self) -> AsyncIterator[None]:
        """Around checks, so that `git grep` and `git ls-files` see what would be committed."""
        try:
            for checkout in await self.indexes_owned():
                await (checkout.show_staged() if checkout.now.changes else checkout.unstage())
            yield
        finally:
            for checkout in await self.indexes_owned():
                await checkout.unstage()

    async def indexes_owned(self) -> list[Checkout]:
        """Where treadle makes the commit, and nobody has moved HEAD."""
        if self.step.commit is None:
            return []
        return [c for c in self.home if await c.repo.head() == (c.base.head, c.base.ref)]

    async def keep(self) -> list[str]:
        """Put the last snapshot under a ref, as this attempt's work. Returns the commits that hold it."""
        spans = []
        for checkout in self.home:
            if checkout.now.changes:
                self.ref, before, after = await self.keep_one(checkout)
                spans.append([self.step.repos[self.home.index(checkout)], before, after])
        with self.run.journal.together():
            self.note_spans(spans)
            self.run.journal.step(self.step.id, ref=self.ref if spans else None)
        return [after for _, _, after in spans]

    def note_spans(self, spans: Sequence[Sequence[str | None]]) -> None:
        """For each repository, the commits before and after this attempt's change."""
        if self.progress.agent:  # or else the latest attempt is from before the step was redone
            self.run.journal.attempt(self.step.id, self.progress.seq, spans=spans)

    async def keep_one(self, checkout: Checkout, *parents: str, suffix: str = "") -> tuple[str, str, str]:
        """The ref, and the commits before and after the change. No ref is ever overwritten."""
        repo, ref = checkout.repo, self.attempt_ref + suffix
        key = (repo.root, ref, checkout.base.head + checkout.now.tree)
        if parents or key not in self._kept:
            before = checkout.base.head
            if tree := await checkout.before():
                before = await repo.commit_tree(tree, [before], f"Uncommitted files, before {self.step.id}\n")
            message = f"Attempt {self.progress.seq} at {self.step.id}, in run {self.run.id}\n"
            after = await repo.commit_tree(await checkout.stage(), [before, *parents], message)
            ref += f"-{after[:8]}" if await repo.resolve(ref) else ""
            await repo.update_refs(
                "treadle: keep", {ref: after, **({} if suffix else self._to_hold(checkout))}
            )
            self._kept[key] = (ref, before, after)
        return self._kept[key]

    def _to_hold(self, checkout: Checkout) -> dict[str, str]:
        """With loose files in them, no commit holds these trees. The caller writes the refs that do."""
        trees = {"base": checkout.base.tree, "work": checkout.now.tree}
        if not checkout.loose or self._held.get(checkout) == trees:
            return {}
        self._held[checkout] = trees
        where = self.worktree.path.name if self.worktree and self.is_aside else 0
        return {f"refs/treadle/{self.run.id}/_{name}{where}": tree for name, tree in trees.items()}

    def relative(self, path: str) -> str:
        root = self.run.plan.root
        return os.path.relpath(path, root) if Path(path).is_relative_to(root) else path
