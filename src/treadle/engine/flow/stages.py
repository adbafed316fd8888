"""Walking sequences and loops. Each choice is marked in the journal, so a resume makes the same ones."""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from treadle.engine.flow import outset, parallel
from treadle.engine.flow.artifacts import Unwired
from treadle.engine.flow.child import ChildRun
from treadle.engine.flow.outputs import NEEDS_FIX, STATUS, reason_in
from treadle.engine.flow.wiring import wired
from treadle.engine.homes.place import follow_head
from treadle.engine.run import Run
from treadle.engine.step.decide import AWAITING, Failure
from treadle.engine.step.progress import Progress
from treadle.engine.walk import Walk
from treadle.journal import flows, queries
from treadle.plan.flow import Leaf, Loop, Parallel, Read, Sequence, Stage, leaves
from treadle.plan.naming import safe_name
from treadle.plan.words import Words

#: Why each stage that did not pass did not, by its address.
Failures = dict[str, Failure]


async def walk_flow(run: Run) -> Failures:
    assert run.plan.flow
    root, rows = run.plan.flow.root, queries.step_rows(run.journal.db, run.id).values()
    if flows.mark(run.journal.db, run.id, root.slot).get("done"):
        return {}
    # Steps are listed in the order in which they were reached, before those that are still to come.
    last = max((row["position"] for row in rows if row["position"] < 0), default=-(10**9))
    failures = await _Walker(run, count(last + 1)).visit(root, root.slot)
    if failures:
        _record_bail(run, failures)
    else:
        run.journal.mark(root.slot, done=True)
    return failures


class _Walker(NamedTuple):
    run: Run
    positions: Iterator[int]
    #: The address of the innermost loop's pass.
    lap: str = ""

    async def visit(self, stage: Stage, address: str) -> Failures:
        try:
            if self._left_out(stage, address):
                return {}
            if isinstance(stage, Leaf):
                return await self._leaf(stage, address)
            if isinstance(stage, Loop):
                return await self._loop(stage, address)
        except Unwired as error:
            self.run.journal.step(address, state="failed", reason=error.args[0])
            self.run.journal.event("step.failed", f"failed: {error.args[0]}", address, "error")
            return {address: Failure("wiring", error.args[0])}
        if isinstance(stage, Parallel):
            return await parallel.run_group(
                self.run, stage, address, lambda run, child, at: self._replace(run=run).visit(child, at)
            )
        assert isinstance(stage, Sequence)
        return await self._each(stage.body, address)

    async def _each(self, stages: Iterable[Stage], address: str) -> Failures:
        for stage in stages:
            if failures := await self.visit(stage, f"{address}/{stage.slot}".removeprefix("/")):
                return failures
        return {}

    def _left_out(self, stage: Stage, address: str) -> bool:
        """It is asked once: the stage itself may make what would have kept it from starting."""
        if not stage.unless:
            return False
        journal = self.run.journal
        if (skipped := flows.mark(journal.db, journal.id, address).get("skipped")) is None:
            skipped = self.run.artifacts.has(source := self._words().fill(stage.unless))
            with journal.together():
                journal.mark(address, skipped=skipped)
                self._skip([stage] if skipped else [], f"{source} is there")
        return bool(skipped)

    def _skip(self, stages: Iterable[Stage], reason: str) -> None:
        journal = self.run.journal
        for leaf in (leaf for stage in stages for leaf in leaves(stage)):
            if queries.step_row(journal.db, journal.id, leaf.step)["state"] == "pending":
                journal.step(leaf.step, state="skipped", reason=reason, position=next(self.positions))

    def _built_in(self) -> dict[str, str]:
        number = self.lap.rpartition("/")[2] or "1"
        token = safe_name(self.lap) if self.lap else "1"
        return outset.words(self.run.artifacts, self.run.place.origin, self.run.place.main.root) | {
            "loop_iteration": number,
            "loop_iter": token,
        }

    def _words(self) -> Words:
        return Words(self._built_in(), loose=True)

    async def _leaf(self, leaf: Leaf, address: str) -> Failures:
        run, journal, step = self.run, self.run.journal, self.run.templates[leaf.step]
        assert run.plan.flow and step.wiring
        row = queries.step_row(journal.db, run.id, address)
        if step.skip:
            journal.step(address, position=next(self.positions))
            return {}
        if not row or row["state"] != "passed":
            with journal.together():
                if not row:
                    known = {"title": step.title, "fingerprint": step.fingerprint, "agent": step.agent.name}
                    journal.add_step(address, **known, position=0, model=step.agent.model)
                if not row or row["position"] >= 0:
                    journal.step(address, position=next(self.positions))
                journal.run(stage=address)
            self._forget_bails([] if self.lap else [leaf])
            step = await wired(step, run.artifacts, self._built_in(), run.plan.flow.inputs, run.place.main)
            if step.wiring and step.wiring.child:
                step = replace(step, agent=replace(step.agent, instance=ChildRun(run, step.wiring.child)))
            run.steps[address] = step = replace(step, id=address)
            progress = Progress.load(row["progress"]) if row else None
            if failures := await Walk(run, [step], {address: progress} if progress else {}).walk():
                return failures
        await follow_head(run.place, run.id)
        # With no loop around it to look at its bail file, it looks itself.
        if failures := {} if self.lap else self._bail([leaf], address):
            journal.step(address, state="blocked", reason=failures[address].text, proof=None)
        return failures

    def _bail_files(self, stages: Iterable[Stage]) -> list[str]:
        wirings = (self.run.templates[leaf.step].wiring for stage in stages for leaf in leaves(stage))
        return [self._words().fill(str(one.bail)) for one in wirings if one and one.bails_later]

    def _forget_bails(self, stages: Iterable[Stage]) -> None:
        for path in filter(None, map(self.run.artifacts.path, self._bail_files(stages))):
            path.unlink(missing_ok=True)

    def _bail(self, stages: Iterable[Stage], address: str) -> Failures:
        reasons = (reason_in(self.run.artifacts, uri) for uri in self._bail_files(stages))
        reason = next(filter(None, reasons), None)
        return {address: Failure("blocked", f"BAIL: other: {reason}")} if reason else {}

    async def _loop(self, loop: Loop, address: str) -> Failures:
        journal = self.run.journal
        if failures := await self._redo(loop, address):
            return failures
        while not (mark := flows.mark(journal.db, journal.id, address)).get("done"):
            number, last = mark.get("number", 1), mark.get("last", loop.passes)
            lap = self._replace(lap=f"{address}/{number}")
            failures, again = await lap._pass(loop, number == last)
            if failures:
                return failures
            failures = lap._bail(loop.body, address)
            if again and number == last and not failures:
                failures = {
                    address: Failure("blocked", f"BAIL: other: loop exhausted {loop.passes} iterations")
                }
            if failures:  # a resume gets as many passes again
                journal.mark(address, number=number + 1, last=number + loop.passes)
                return failures
            journal.mark(address, number=number + 1, last=last, done=not again)
            await asyncio.sleep(min(loop.interval * again, max(0, self.run.meter.seconds_left)))
        return {}

    async def _redo(self, loop: Loop, address: str) -> Failures:
        """The reopened stages of passes that are over."""
        journal = self.run.journal
        mark = flows.mark(journal.db, journal.id, address)
        for number in sorted({int(n) for n in mark.get("again", ()) if int(n) < mark.get("number", 1)}):
            lap = self._replace(lap=f"{address}/{number}")
            slots = flows.mark(journal.db, journal.id, lap.lap)["again"]
            if failures := await lap._each((one for one in loop.body if one.slot in slots), lap.lap):
                return failures
        journal.mark(address, again=[])
        return {}

    async def _pass(self, loop: Loop, is_last: bool) -> tuple[Failures, bool]:
        """What failed, and whether the loop has more to do."""
        run, journal, store, address = self.run, self.run.journal, self.run.artifacts, self.lap
        if "head" not in (mark := flows.mark(journal.db, run.id, address)):
            mark = {"head": await run.place.main.resolve("HEAD")}
            own = {stage.step for stage in loop.body if isinstance(stage, Leaf) and loop.tests_first}
            self._forget_bails(loop.body)
            with journal.together():
                journal.mark(address, **mark)
                for key in (k for k, bound in store.live.items() if k in (STATUS, "bail") or bound.by in own):
                    store.bind(key, None)
        if not loop.tests_first:
            failures = await self._each(loop.body, address)
            return failures, not (loop.until and store.has(self._words().fill(loop.until), empty=True))
        if failures := await self._each(loop.body[:1], address):
            return failures, True
        if "fixes" not in mark:
            status = await store.read(Read(STATUS, STATUS, default=""), STATUS, run.place.main)
            mark["fixes"] = status.strip() == NEEDS_FIX
            journal.mark(address, **mark)
        if mark["fixes"] and not is_last:
            return await self._each(loop.body[1:], address), True
        self._skip(loop.body[1:], "it was the last pass" if mark["fixes"] else "there was nothing to fix")
        return {}, mark["fixes"] or (not is_last and mark["head"] != await run.place.main.resolve("HEAD"))


def _record_bail(run: Run, failures: Failures) -> None:
    for address, failure in failures.items():
        if failure.code != AWAITING:
            row = queries.step_row(run.journal.db, run.id, address)
            progress = Progress.load(row["progress"]) if row and failure.code == "blocked" else None
            said = (progress and progress.answer and progress.answer.bad_news) or failure.text
            kind, _, detail = said.removeprefix("BAIL:").strip().partition(":")
            if not said.startswith("BAIL:") or not kind or " " in kind:
                kind, detail = "other", said.removeprefix("BAIL:")
            run.journal.run(stage=address, bail_class=kind, bail_detail=detail.strip())
            return
