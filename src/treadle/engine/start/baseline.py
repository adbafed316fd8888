"""Running the project's checks once before any agent, so that a red suite is not blamed on a step."""

import json
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from treadle.checks.junit import Tests, report_name
from treadle.checks.site import Result
from treadle.engine.homes.place import Place
from treadle.engine.run import Run
from treadle.engine.step import trial
from treadle.engine.step.progress import Progress
from treadle.engine.step.take_up import take_up
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.git.locate import checkout_id
from treadle.journal import queries
from treadle.journal.database import connect, scratch
from treadle.journal.recorder import Recorder
from treadle.journal.records import Event
from treadle.plan.check import Check
from treadle.plan.digest import digest
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan, Step
from treadle.process.files import replace_file
from treadle.process.secrets import Secrets


def project_checks(steps: Iterable[Step]) -> list[Check]:
    step = next((step for step in steps if step.project_checks), None)
    return step.placed(step.project_checks) if step else []


def green_key(plan: Plan, trees: list[str], checks: list[Check]) -> str:
    return digest(ascii((checkout_id(plan.root), trees, [check.key for check in checks])).encode())


class Baseline:
    """There is no run yet, so its journal is in memory, and its progress is beside the checkout's locks."""

    def __init__(self, plan: Plan, place: Place, secrets: Secrets, warnings: list[Problem]) -> None:
        self.plan, self.place, self.secrets, self.warnings = plan, place, secrets, warnings
        self._record = place.main.private / "baseline"
        self.red: dict[str, Tests] = {}
        #: The key under which to remember that all was green.
        self.green: str | None = None

    async def recover(self) -> None:
        """Put back what the checks of a killed start had written."""
        if self._record.exists() and self.plan.steps:
            progress = Progress.load(self._record.read_text())
            head = await self.place.main.head()
            if progress and head == (progress.bases[0].head, progress.bases[0].ref):
                with closing(scratch()) as db:
                    work = await self._work(Recorder(db, "baseline", self.secrets, self._heard), progress)
                    await put_back(work, progress.trees, {*map(Path, self.plan.sources)})
            self._record.unlink()

    async def establish(self, run: str, todo: list[Step]) -> None:
        """Raises `Refused` if a check is red, unless that is allowed."""
        if not (checks := project_checks(todo)) or todo[0].red_before:
            return
        with closing(scratch()) as memory:
            work = await self._work(Recorder(memory, run, self.secrets, self._heard), None)
            self.green = green_key(self.plan, work.trees, checks)
            with connect() as db:
                if queries.is_green(db, self.green):
                    return
            results = await self._check(work, checks)
        failed = [(check, result) for check, result in zip(checks, results, strict=True) if not result.passed]
        if failed and not self.plan.allow_red:
            hint = "fix it first; or, to go on anyway: --allow-red"
            causes = (f"the project's check fails before any step: {r.check}\n{r.output}" for _, r in failed)
            raise Refused(*(Problem(cause, hint) for cause in causes))
        for check, result in failed:
            self.green = None
            if result.tests:
                self.red[check.key] = result.tests
                count = sum(state == "failed" for state in result.tests.values())
                rule = f"{count} of its tests fail, and a step fails only for tests that newly fail or vanish"
            else:
                lacks = "wrote no" if report_name(check.clause) else "names no"
                rule = f"it {lacks} JUnit report, so a step passes only if it makes the check pass"
            self.warnings.append(
                Problem(f"the project's check is red before any step: {result.check}; {rule}")
            )

    async def _check(self, work: Work, checks: list[Check]) -> list[Result]:
        if broken := await trial.furnish(work):
            raise Refused(Problem(f"setup failed: {broken.check.removeprefix('setup: ')}\n{broken.output}"))
        work.progress.bases = [checkout.base for checkout in work.home]
        replace_file(self._record, json.dumps(work.progress.dump()).encode())
        try:
            return await trial.check(work, checks)
        finally:
            await put_back(work, work.progress.trees)
            self._record.unlink()

    async def _work(self, journal: Recorder, progress: Progress | None) -> Work:
        step = replace(self.plan.steps[0], id="baseline", env={}, cwd=".", repos=tuple(self.plan.repos)[:1])
        return await take_up(Run(replace(self.plan, jobs=1), journal, self.place), step, progress)

    def _heard(self, event: Event) -> None:
        self.warnings.append(Problem(f"before the first step: {event.text}"))
