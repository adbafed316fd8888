"""A step's work: its changes to the repositories of its home, kept and put back."""

import json
import os
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from treadle.checks.ignored import IgnoredFiles
from treadle.checks.site import Result
from treadle.engine.decide import Failure, agent_after
from treadle.engine.ledger import lasting
from treadle.engine.progress import Progress
from treadle.engine.run import Run
from treadle.engine.worktree import Worktree
from treadle.git import ready
from treadle.git.checkout import Checkout
from treadle.git.history import agent_mark, untangle
from treadle.git.ignore import caches_in
from treadle.journal import queries
from treadle.plan.contract import amended
from treadle.plan.errors import some
from treadle.plan.model import Check, Step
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

    async def snapshot(self) -> Failure | None:
        """Look at the working trees, and take the agent's own commits off the branch."""
        failures = [await self._snapshot(at, checkout) for at, checkout in enumerate(self.home)]
        if edits := [change for change in self.home[0].now.changes if change.path == self.list_path]:
            ref, _, _ = await self._keep(self.home[0], suffix="-aside")
            await self.home[0].revert(edits)
            self.say(
                "work.put_back", f"put back {self.list_path}, which only treadle ticks (kept under {ref})"
            )
        self.progress.trees = self.trees
        return next(filter(None, failures), None)

    async def _snapshot(self, at: int, checkout: Checkout) -> Failure | None:
        repo, base = checkout.repo, checkout.base
        head = await repo.head()
        await checkout.scan()
        persisted = self.run.persisted()
        if edits := [change for change in checkout.now.changes if f"{repo.root}/{change.path}" in persisted]:
            await checkout.absorb(edits)
        if head and self.step.is_command:
            checkout.base, self.progress.tips[at] = replace(checkout.base, ref=head.ref), head.commit
            return None
        if head and head.ref == base.ref:
            failure = await self._settle_commits(at, checkout, head.commit)
            if self.step.commit is not None and not failure and (what := ready.unfinished(repo)):
                await repo.run(what, "--quit")  # or the user's next commit would complete it
            return failure
        if base.ref != "HEAD":
            await self._settle_commits(at, checkout, await repo.resolve(base.ref) or base.head)
        was, now = (
            ref.removeprefix("refs/heads/") if ref != "HEAD" else "a detached HEAD"
            for ref in (base.ref, head.ref if head else "an empty branch")
        )
        return Failure("branch", f"the branch changed from {was} to {now}", halts=not self.lane)

    async def _settle_commits(self, at: int, checkout: Checkout, tip: str) -> Failure | None:
        repo, ref = checkout.repo, checkout.base.ref
        self.progress.tips[at], self.committed[at] = tip, set()
        if tip == checkout.base.head:
            return None
        theirs, tangle = await untangle(repo, ref, checkout.base.head, tip, self.run.id)
        if tangle and self.step.commit is not None:
            return Failure(
                "tangled",
                f"{tangle}; put the branch right by hand, and resume goes on from there",
                halts=True,
            )
        if theirs != checkout.base.head and not tangle:
            await checkout.follow(theirs)
            self.followed = True
        if tip == checkout.base.head:
            return None
        # The user's untracked files may have been swept into a commit, which does not change them.
        against = [await repo.changes(start, tip) for start in (checkout.base.head, checkout.base.tree)]
        both = {change.path for change in against[0]} & {change.path for change in against[1]}
        self.committed[at] = {path for path in both if not caches_in(path)} - {*checkout.base.logs}
        if self.step.commit is not None:
            await self._take_off(checkout, tip, theirs, "the agent's own commits")
            self.progress.tips[at] = theirs
        return None

    async def _take_off(self, checkout: Checkout, tip: str, theirs: str, what: str, suffix: str = "") -> None:
        """Move the branch back from `tip` to where people left it."""
        ref = checkout.base.ref
        kept, _, _ = await self._keep(checkout, tip, suffix=suffix)
        await checkout.repo.update_refs(f"treadle: fold into {self.step.id}", {ref: theirs}, {ref: tip})
        self.say("work.folded", f"{what} are off the branch, and kept under {kept}")
        if checkout in await self._indexes_owned():
            await checkout.unstage()

    async def _drop_commits(self, checkout: Checkout, old: str, by: str) -> str:
        """Take off the branch what checks or hooks have committed since `old`. Returns its tip."""
        repo, ref = checkout.repo, checkout.base.ref
        head = await repo.head()
        tip = head.commit if head and head.ref == ref else await repo.resolve(ref) or old
        if tip == old or self.step.commit is None:
            return tip
        theirs, tangle = await untangle(repo, ref, old, tip, self.run.id)
        if not tangle and theirs != tip:  # a tangle is for the next snapshot to report
            await self._take_off(checkout, tip, theirs, f"the commits made during {by}", "-aside")
        return theirs

    async def rest(self) -> None:
        """Leave the last snapshot kept, and in the working tree only."""
        await self.keep()
        for checkout in await self._indexes_owned():
            await checkout.unstage()
        self.progress.phase, self.progress.trees = "rest", self.trees

    @asynccontextmanager
    async def staged(self) -> AsyncIterator[None]:
        """Around checks, so that `git grep` and `git ls-files` see what would be committed."""
        try:
            for checkout in await self._indexes_owned():
                await (checkout.show_staged() if checkout.now.changes else checkout.unstage())
            yield
        finally:
            for checkout in await self._indexes_owned():
                await checkout.unstage()

    async def _indexes_owned(self) -> list[Checkout]:
        """Where treadle makes the commit, and nobody has moved HEAD."""
        if self.step.commit is None:
            return []
        return [c for c in self.home if await c.repo.head() == (c.base.head, c.base.ref)]

    async def keep(self) -> list[str]:
        """Put the last snapshot under a ref, as this attempt's work. Returns the commits that hold it."""
        spans = []
        for checkout in self.home:
            if checkout.now.changes:
                self.ref, before, after = await self._keep(checkout)
                spans.append([self.step.repos[self.home.index(checkout)], before, after])
        with self.run.journal.together():
            self.run.journal.attempt(self.step.id, self.progress.seq, spans=spans)
            self.run.journal.step(self.step.id, ref=self.ref if spans else None)
        return [after for _, _, after in spans]

    async def _keep(self, checkout: Checkout, *parents: str, suffix: str = "") -> tuple[str, str, str]:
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

    async def put_back(
        self, trees: Sequence[str], spare: Collection[Path] = (), by: str = "the checks"
    ) -> None:
        """Undo what has been written since `trees`, but for the files in `spare`."""
        for checkout, tree, tip in zip(self.home, trees, self.progress.tips, strict=True):
            repo = checkout.repo
            await checkout.scan(again=True)
            spare = {
                *spare,
                *map(Path, self.run.persisted()),
                *(repo.root / log for log in checkout.base.logs),
            }
            written = [
                c for c in await repo.changes(tree, checkout.now.tree) if repo.root / c.path not in spare
            ]
            now = await self._drop_commits(checkout, tip, by)
            if written and now != tip:
                committed = {change.path for change in await repo.changes(tip, now)}  # by a person
                written = [change for change in written if change.path not in committed]
            repositories = {*checkout.now.nested, *(c.path for c in written)} & {
                *checkout.now.new_repositories
            }
            if repositories:  # git cannot keep one, so it is left where it is
                checkout.overlook(repositories)
            if written:
                ref, _, _ = await self._keep(checkout, suffix="-aside")
                await checkout.revert(written)
                names = some(self.shown(checkout, [change.path for change in written]))
                self.say("work.put_back", f"put back what changed during {by}: {names} (kept under {ref})")

    async def clear(self, spare: Collection[Path] = ()) -> None:
        """Take the step's changes out of the working trees, but for the files in `spare`."""
        for checkout in self.home:
            if self.step.commit is None and (tip := await checkout.repo.resolve(checkout.base.ref)):
                await checkout.follow(tip)  # the plan's commits stay
            if changes := [c for c in checkout.now.changes if checkout.repo.root / c.path not in spare]:
                ref, _, _ = await self._keep(checkout)
                await checkout.revert(changes)
                names = some(self.shown(checkout, [change.path for change in changes]))
                self.say("work.cleared", f"cleared its changes: {names} (kept under {ref})")
            if self.step.commit is not None:
                await checkout.unstage()
            await checkout.start()
        if self.lane:  # the agent may have left it on a branch, or with a repository inside
            self.lane.is_known = False
        self.run.journal.step(self.step.id, progress=None)

    def relative(self, path: str) -> str:
        root = self.run.plan.root
        return os.path.relpath(path, root) if Path(path).is_relative_to(root) else path
