"""A live run: what its steps share."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from treadle.git.guard import Guard
from treadle.journal.home import run_folder
from treadle.journal.recorder import Recorder
from treadle.plan.digest import file_digest
from treadle.plan.model import Plan, Step
from treadle.plan.naming import safe_name
from treadle.process.output import Log
from treadle.process.pool import Pool


class Run:
    def __init__(self, plan: Plan, journal: Recorder, pool: Pool, guards: Mapping[str, Guard]) -> None:
        self.id = journal.id
        self.plan = plan
        self.journal = journal
        self.secrets = journal.secrets
        self.pool = pool
        self.guards = guards
        #: Each agent's conversation, and the answer, from the last step that passed.
        self.conversations: dict[str, str | None] = {}
        self.last_answer: str | None = None
        #: The plan's files that a person has changed since the run last started.
        self.edited_sources: frozenset[str] = frozenset()
        self._stamps = {path: _stamp(path) for path in plan.sources}

    def log(self, step: Step) -> Log:
        return Log(run_folder(self.id) / f"{safe_name(step.id)}.log", self.secrets)

    def warn(self, step: str | None, text: str) -> None:
        self.journal.event("warning", text, step, "warning")

    @asynccontextmanager
    async def guarded(self, step: Step) -> AsyncIterator[None]:
        """Around any program that may run an agent's code."""
        async with AsyncExitStack() as stack:
            for name in step.repos:
                await stack.enter_async_context(self.guards[name].watch(partial(self.warn, step.id)))
            yield

    def touched_sources(self) -> list[str]:
        """The files that the loader read, and that have changed since they were last asked about."""
        stirred = {path: now for path, stamp in self._stamps.items() if (now := _stamp(path)) != stamp}
        self._stamps |= stirred
        return [path for path in stirred if file_digest(path) != self.plan.sources[path]]

    def waiting(self, step: Step, reason: str, until: float | None = None) -> None:
        with self.journal.together():
            self.journal.step(step.id, state="waiting", reason=reason)
            self.journal.run(state="waiting", reason=f"{step.id}: {reason}", waiting_until=until)
            self.journal.event("step.waiting", f"waiting: {reason}", step.id, "warning")

    def working(self, step: Step) -> None:
        with self.journal.together():
            self.journal.step(step.id, state="running", reason=None)
            self.journal.run(state="running", reason=None, waiting_until=None)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size
