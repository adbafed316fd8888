"""Ending a job that a dead runner has left on another machine, once nobody wants its work."""

from treadle.engine.executor import Executor
from treadle.engine.step.progress import OpenCall
from treadle.journal import queries
from treadle.journal.recorder import Recorder
from treadle.plan.usage import Usage


async def abandon(executor: Executor, journal: Recorder, step: str, call: OpenCall | None) -> str | None:
    """Counts all that the step's latest `call` has spent. Returns a warning if that is out of reach."""
    if not call or not call.ticket:
        return None
    if (spent := await executor.end_job(call.ticket)) is None:
        return f"a worker may still be at an earlier job of {step}, whose spend is no longer counted"
    counted = queries.call_usage(journal.db, call.number)
    more = spent.minus(counted)
    seq = queries.calls(journal.db, journal.id)[step][-1].attempt
    row = queries.attempt_rows(journal.db, journal.id, step)[seq - 1]
    with journal.together():
        journal.call(call.number, **counted.plus(more)._asdict())
        journal.attempt(step, seq, **Usage(*(row[name] for name in Usage._fields)).plus(more)._asdict())
    return None
