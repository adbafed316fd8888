"""`treadle serve`: taking jobs from Temporal, for each agent that this machine has."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker

from treadle import __version__, agents
from treadle.agents import api, probe
from treadle.cluster import messages, server
from treadle.cluster.clone import Clone
from treadle.cluster.job import Job, Undelivered
from treadle.cluster.messages import Pulse, Receipt, Ticket
from treadle.git import worktrees
from treadle.journal import home
from treadle.journal.crash import write_crash_report
from treadle.journal.database import scratch
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem, Refused, Trouble, some
from treadle.plan.naming import safe_name
from treadle.process import locks
from treadle.process.awake import stay_awake
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets

Say = Callable[[str], None]


def installed(pool: Pool) -> list[str]:
    """With those whose program is whatever a plan says."""

    def is_here(name: str) -> bool:
        if name in api.URLS:
            return any(api.access(name, pool.env))
        traits = agents.agent(spec := AgentSpec(name)).TRAITS
        return not traits.program or bool(probe.which(probe.program_of(spec, traits, pool), pool))

    return list(filter(is_here, agents.NAMES))


async def serve(address: str, jobs: int, name: str, say: Say) -> None:
    """Until it is cancelled."""
    client = await server.connect(address, name)
    (folder := home.make_home() / "serve" / safe_name(name)).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if (lock := locks.acquire(folder / "live.lock")) is None:
            raise Refused(Problem(f"a worker named {name} is serving here", "name this one with --name"))
        stack.callback(os.close, lock)
        stack.callback(home.private_home.reset, home.private_home.set(folder))
        pool = stack.enter_context(Pool())
        keepers = locks.hold(folder / "keepers.lock")  # a killed worker's may still be at it
        stack.callback(os.close, keepers)
        pool.locks.append(keepers)
        for leftovers in ("worktrees", "jobs"):
            worktrees.remove_folder(folder / leftovers)
        (folder / "jobs").mkdir()
        taker, offered = _Taker(name, jobs, pool, say), installed(pool)
        workers = [
            Worker(
                client,
                task_queue=server.queue(agent),
                activities=[taker.take],
                max_concurrent_activities=jobs,
                max_concurrent_activity_task_polls=1,
                max_heartbeat_throttle_interval=timedelta(seconds=server.BEAT),
            )
            for agent in offered
        ]
        say(f"{name} serves {address}, {jobs} at a time, with the agents {', '.join(offered)}")
        say(f"Whoever can reach that server can run commands here, as you. The clones are in {folder}/clones")
        await _run_all(workers, pool)


async def _run_all(workers: list[Worker], pool: Pool) -> None:
    awake = asyncio.create_task(stay_awake(pool))
    running = [asyncio.create_task(worker.run()) for worker in workers]
    try:
        done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        raise Trouble(f"the Temporal server has turned this worker away: {done.pop().exception()}")
    finally:
        awake.cancel()
        await asyncio.gather(*(worker.shutdown() for worker in workers))
        await asyncio.gather(awake, *running, return_exceptions=True)


class _Taker:
    def __init__(self, name: str, jobs: int, pool: Pool, say: Say) -> None:
        self._name, self._pool, self._say = name, pool, say
        self._secrets = Secrets(os.environ)
        #: Each agent's queue may hand over `jobs` at once.
        self._slots = asyncio.Semaphore(jobs)
        self._clones: dict[str, Clone] = {}
        self._cloning = asyncio.Lock()

    @activity.defn(name=server.ACTIVITY)
    async def take(self, text: str) -> str:
        """An error sends the job back to its queue, unless it has been paid for."""
        info = activity.info()
        self._say(f"{info.activity_id}: try {info.attempt}")
        try:
            return await self._take(messages.load(text, Ticket), info)
        except (Trouble, OSError) as error:
            cause, is_final = str(error), isinstance(error, Undelivered)
        except Exception:
            report = write_crash_report(self._secrets)
            cause, is_final = f"this is a bug of ours; the details are in {report}", True
        cause = self._secrets.mask(cause)[:4000]
        self._say(f"{info.activity_id}: {cause}")
        unlogged = ApplicationErrorCategory.BENIGN  # or the SDK would print a traceback too
        raise ApplicationError(f"on {self._name}: {cause}", non_retryable=is_final, category=unlogged)

    async def _take(self, ticket: Ticket, info: activity.Info) -> str:
        if ticket.version != __version__:
            raise Trouble(
                f"this is treadle {__version__}, and the run's is {ticket.version}; make them the same"
            )
        if lacking := sorted({*ticket.secrets} - {*self._secrets.names.values()}):
            raise Trouble(
                f"the plan holds a secret, which is never sent; set it for the worker: {some(lacking)}"
            )
        earlier = next((messages.load(pulse, Pulse) for pulse in info.heartbeat_details), ticket)
        pulse = Pulse(worker=self._name, number=info.attempt, usage=earlier.usage)
        with tempfile.TemporaryDirectory(dir=home.home() / "jobs") as folder, closing(scratch()) as db:
            job = Job(ticket, pulse, self._secrets, Path(folder, "job.log"), db)
            beating, working = asyncio.create_task(_beat(job)), asyncio.create_task(self._do(job, ticket))
            try:
                while not working.done():
                    try:
                        await asyncio.wait([working])
                    except asyncio.CancelledError:
                        if not job.is_paid and not working.cancelling():
                            working.cancel()
                return messages.dump(working.result())
            finally:
                beating.cancel()
                activity.heartbeat(messages.dump(job.pulse()))  # so that all of its spend counts

    async def _do(self, job: Job, ticket: Ticket) -> Receipt:
        async with self._slots:
            return await job.run(await self._clone(ticket))

    async def _clone(self, ticket: Ticket) -> Clone:
        async with self._cloning:
            if ticket.url not in self._clones:
                self._clones[ticket.url] = await Clone.open(ticket, self._pool, self._say)
        return self._clones[ticket.url]


async def _beat(job: Job) -> None:
    while True:
        activity.heartbeat(messages.dump(job.pulse()))
        await asyncio.sleep(server.BEAT)
