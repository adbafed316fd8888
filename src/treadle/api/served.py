"""Running one item of the queue. Run as a module, this is that item's runner, or a detached scheduler."""

import asyncio
import json
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from treadle.journal import queries, queue
from treadle.journal.crash import write_crash_report
from treadle.journal.database import connect
from treadle.journal.desk import Desk
from treadle.journal.queue import Item
from treadle.journal.recorder import Listener
from treadle.plan.errors import Problem, Refused, TreadleError
from treadle.process import bell
from treadle.process.output import Log
from treadle.process.pool import Job, Pool
from treadle.process.secrets import Secrets
from treadle.process.signals import run_until_signal
from treadle.team import items, presence
from treadle.team.items import Ending


def begin(number: int) -> Item:
    """From here on the item is never started again unasked."""
    with connect() as db, (desk := Desk(db)).together(durable=True):
        return desk.item(queue.items(db, id=number)[0], started_at=time.time())


async def serve(item: Item, lock: int, listener: Listener = lambda _: None) -> None:
    """Run an item that has begun, record its end, and free its lock. Cancelling this stops it."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def rung() -> None:
        if grace := os.read(listening, 4096).partition(b"!")[0]:
            Pool.grace = float(grace)
        loop.remove_reader(listening)
        if not task.cancelling():
            task.cancel()

    try:
        with connect() as db, bell.listening(queue.bell(item.id)) as listening:
            loop.add_reader(listening, rung)
            try:
                await _recorded(Desk(db), item, lock, listener)
            finally:
                loop.remove_reader(listening)
    finally:
        os.close(lock)
        presence.wake()


async def _recorded(desk: Desk, item: Item, lock: int, listener: Listener) -> None:
    def end(ending: Ending, reason: str | None) -> None:
        with desk.together(durable=True):
            items.end(desk, item, ending, reason)

    try:
        if item.kind == "task":
            from treadle.team.shift import work

            end(*await work(desk, item, listener))
        else:
            end(*await (_run(desk, item) if item.kind == "run" else _command(desk, item, lock)))
    except asyncio.CancelledError:
        end("stopped", None if item.task else "stopped")
        if task := item.task and desk.read_task(item.project, item.task):
            desk.of_run(task.run or "").run(next=f"treadle worker resume {task.worker}")
        raise
    except (TreadleError, OSError) as error:
        from treadle.team.dispatch import is_taken

        if any(map(is_taken, item.places)):  # a person's run got there first
            with desk.together():
                items.put_back(desk, item)
        else:
            end("failed", str(error))
        raise


def _unmasked(desk: Desk, text: str, *, in_json: bool = False) -> str:
    """Secrets are not stored: they come from the runner's environment."""
    text = desk.secrets.unmask(text, in_json=in_json)
    if lacking := re.search(r"\[masked:(\w+)\]", text):
        raise Refused(Problem(f"it holds the secret {lacking[1]}, which the scheduler's environment lacks"))
    return text


async def _command(desk: Desk, item: Item, lock: int) -> tuple[Ending, str | None]:
    job = Job(["/bin/sh", "-c", _unmasked(desk, item.title)], Path.cwd())
    with Pool() as pool, Log(queue.log(item.id), desk.secrets).output() as sink:
        pool.locks.append(lock)  # the next command waits until all of this one is gone
        queue.log(item.id).touch()
        status = await pool.stream(job, sink)
    return ("failed", f"exit {status}" if status > 0 else f"signal {-status}") if status else ("passed", None)


async def _run(desk: Desk, item: Item) -> tuple[Ending, str | None]:
    from treadle.api.runs import aresume, arun

    if not item.request:  # a start has used it up
        run = await aresume(item.run)
    else:
        cwd, plan, options = json.loads(_unmasked(desk, json.dumps(item.request), in_json=True)).values()
        os.chdir(cwd)  # where its paths were typed; this process runs nothing else
        run = await (arun(plan, **options) if plan else aresume(item.run, **options))
    if item.run != run.id:  # the plan was run by hand meanwhile, and has gone on in that run
        desk.item(item, run=run.id)
        desk.of_run(run.id).leave_queue()
        if item.run and (row := queries.run_row(desk.db, item.run)) and not row["start"]:
            moved = {"reason": f"it went on as run {run.id}", "next": f"treadle status {run.id}"}
            desk.of_run(item.run).run(closed=True, **moved)
    if run.state == "passed":
        return "passed", None
    return "failed", ": ".join(filter(None, (run.state, run.reason)))


def _main() -> None:
    def ready() -> None:
        with suppress(BrokenPipeError):
            os.write(1, b"ready")
        os.dup2(2, 1)

    if not (text := sys.stdin.read()):  # whoever started us was killed
        return
    request = json.loads(text)
    try:
        if "item" in request:
            item = begin(request["item"])
            ready()
            run_until_signal(serve(item, request["lock"]))
        else:
            from treadle.team.scheduler import Scheduler

            log = Log(presence.log(), Secrets(os.environ))
            Scheduler(lambda line: log.note(f"{queries.utc(time.time())} {line}"), **request).serve(ready)
    except Exception as error:
        if "item" not in request or not isinstance(error, TreadleError | OSError):
            write_crash_report()


if __name__ == "__main__":
    _main()
