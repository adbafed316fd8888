"""Running the user's `notify` commands. Nothing that they do changes how the run ends."""

import asyncio
import json
from contextlib import suppress
from typing import Self

from treadle.journal import queries, statuses
from treadle.journal.database import connect
from treadle.journal.history import calls_for_a_person
from treadle.journal.recorder import Listener, Recorder
from treadle.journal.records import plain
from treadle.plan.errors import Refused, Trouble
from treadle.plan.model import Plan
from treadle.process.output import Text, last_lines
from treadle.process.pool import Job, Pool
from treadle.process.secrets import Secrets

PATIENCE = 30
_POLL_SECONDS = 1


class Notifier:
    """Once it follows a run, it tells of each call for a person, and on leaving, of the run's end."""

    def __init__(self, listener: Listener | None) -> None:
        self._listener = listener
        self._following: asyncio.Task[None] | None = None
        self._over = asyncio.Event()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._over.set()
        if self._following:
            with suppress(Refused):  # the run has reported that itself
                await self._following

    def follow(self, run: str, plan: Plan, secrets: Secrets) -> None:
        if plan.notify:
            self._following = asyncio.create_task(self._follow(run, plan, secrets))

    async def _follow(self, run: str, plan: Plan, secrets: Secrets) -> None:
        with connect() as db:
            journal = Recorder(db, run, secrets, self._listener)
            told = before = calls_for_a_person(db, run)
            while await self._goes_on():
                now = calls_for_a_person(db, run)
                # A call that ends the run at once is told only as that end.
                for step, reason in sorted((now & before) - told):
                    await _notify(journal, plan, "attention", f"needs you: {step}: {reason}")
                told, before = now & (told | before), now
            if queries.run_row(db, run):
                ended = statuses.run(db, run)
                await _notify(journal, plan, "ended", ": ".join(filter(None, (ended.state, ended.reason))))

    async def _goes_on(self) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._over.wait(), _POLL_SECONDS)
        return not self._over.is_set()


async def _notify(journal: Recorder, plan: Plan, event: str, news: str) -> None:
    run = statuses.run(journal.db, journal.id)
    summary = "".join(c if c.isprintable() else " " for c in f"{run.plan} ({run.id}) {news}"[:500])
    env = {
        "TREADLE_RUN": run.id,
        "TREADLE_EVENT": event,
        "TREADLE_STATE": run.state,
        "TREADLE_SUMMARY": summary,
    }
    document = journal.secrets.mask(json.dumps(plain(run))).encode() + b"\n"
    for number, command in enumerate(plan.notify, 1):
        if flaw := await _flaw(Job(["bash", "-c", command], plan.root, env, document), journal.secrets):
            # It is not quoted, since a webhook's address is a secret.
            which = f"notify command {number}" if len(plan.notify) > 1 else "the notify command"
            journal.event("warning", f"{which} failed: {flaw}", severity="warning")


async def _flaw(job: Job, secrets: Secrets) -> str | None:
    output = Text(head=0, tail=2000)
    masked = secrets.stream(output)
    try:
        with Pool() as pool:
            async with asyncio.timeout(PATIENCE):
                status = await pool.stream(job, masked)
    except TimeoutError:
        return f"it was ended after {PATIENCE} s"
    except (Trouble, OSError, ValueError) as error:
        return str(error)
    masked.close()
    last = last_lines(output.result()).rpartition("\n")[2]
    return ": ".join(filter(None, (f"exit {status}", last))) if status else None
