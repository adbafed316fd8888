"""One job as a Temporal activity: starting it or attaching to it, waiting for it, and calling it back."""

import asyncio
import os
import time
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace
from temporalio.client import ActivityFailureError, ActivityHandle, Client, PendingActivityState
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, Priority, RetryPolicy
from temporalio.exceptions import ActivityAlreadyStartedError, ApplicationError, CancelledError
from temporalio.service import RPCError, RPCStatusCode

from treadle.cluster import messages, server
from treadle.cluster.follower import Follower
from treadle.cluster.messages import Pulse, Receipt, Ticket
from treadle.engine.step.decide import OUTAGE_PATIENCE
from treadle.formats.amounts import age
from treadle.plan.errors import Problem, Refused, Trouble

TRIES = 5
#: How long a job may lie untaken before the run says that it waits.
_QUIET_SECONDS = 3
#: Asking again cannot mend these.
_LASTING = (
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.UNIMPLEMENTED,
)


class Failed(Trouble):
    """The job is over, and has no outcome."""


def patience() -> timedelta:
    """For how long a worker may be silent, before its job goes to another."""
    try:
        return timedelta(seconds=max(2, age(os.environ.get("TREADLE_WORKER_TIMEOUT") or "30s")))
    except ValueError as error:
        raise Refused(Problem(*error.args)._replace(file="TREADLE_WORKER_TIMEOUT")) from None


def _handle(client: Client, folder: str) -> ActivityHandle[str]:
    return client.get_activity_handle(folder.removeprefix("refs/"), result_type=str)


async def _cancel(handle: ActivityHandle[str]) -> None:
    with suppress(RPCError):  # it has ended already, or asking for its result meets the same error
        await handle.cancel()


async def end(client: Client, folder: str) -> Pulse | None:
    """End a job that nobody follows. Returns how it stood last, if a worker has had it."""
    await _cancel(handle := _handle(client, folder))
    try:
        return messages.load(await handle.result(), Receipt).pulse
    except ActivityFailureError:
        job = await handle.describe(include_heartbeat_details=True)
        return next((messages.load(pulse, Pulse) for pulse in await job.heartbeat_details() or ()), None)


class Errand:
    def __init__(self, client: Client, ticket: Ticket, agent: str, follower: Follower) -> None:
        self._client, self._ticket, self._agent, self._follower = client, ticket, agent, follower
        self._address = client.service_client.config.target_host
        self._handle = _handle(client, ticket.folder)
        self._answered = self._taken = time.monotonic()

    async def run(self) -> Receipt | None:
        """`None` if it was called back before a worker had done anything."""
        while True:
            try:
                await self._start()
                return await self._wait()
            except RPCError as error:
                cause = f"the Temporal server at {self._address}"
                if error.status in _LASTING or time.monotonic() - self._answered > OUTAGE_PATIENCE:
                    raise Trouble(f"{cause} cannot be used: {error}") from None
                self._follower.waits(f"for {cause}, which does not answer")
                self._mind_the_time()
                await asyncio.sleep(1)

    async def recall(self) -> Receipt | None:
        while True:
            try:
                await _cancel(self._handle)
                return await self._result()
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:  # it was never started
                    return None
                await asyncio.sleep(1)

    async def _start(self) -> None:
        """The id makes this safe to do again: for a job that the server has, it does nothing."""
        with suppress(ActivityAlreadyStartedError):
            await self._client.start_activity(
                server.ACTIVITY,
                messages.dump(replace(self._ticket, usage=self._follower.usage)),
                id=self._handle.id,
                task_queue=server.queue(self._agent),
                start_to_close_timeout=timedelta(days=30),  # the step's own timers run on the worker
                heartbeat_timeout=patience(),
                retry_policy=RetryPolicy(maximum_attempts=TRIES, backoff_coefficient=1),
                id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
                id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
                # Checks go first, since they may be holding the landing gate.
                priority=Priority(priority_key=3 if self._follower.emit else 1),
            )

    async def _wait(self) -> Receipt | None:
        result = asyncio.create_task(self._result())
        try:
            while not (await asyncio.wait([result], timeout=server.BEAT))[0]:
                await self._look()
            if result.cancelled():  # the SDK's word for a connection that was cut
                raise RPCError("the connection was cut", RPCStatusCode.UNAVAILABLE, b"")
            return result.result()
        finally:
            result.cancel()
            await asyncio.gather(result, return_exceptions=True)

    async def _result(self) -> Receipt | None:
        try:
            return messages.load(await self._handle.result(), Receipt)
        except ActivityFailureError as error:
            await self._hear()  # what it spent counts all the same
            if isinstance(error.cause, CancelledError):
                return None
            why = error.cause.message if isinstance(error.cause, ApplicationError) else error.cause
            raise Failed(f"no worker could finish a job of {self._follower.step.id}: {why}") from None

    async def _look(self) -> None:
        is_taken = await self._hear()
        self._answered = now = time.monotonic()
        if is_taken:
            self._taken = now
            self._follower.waits(None)
        elif now - self._taken > _QUIET_SECONDS:
            self._follower.waits(
                f"for a worker, since none that offers {self._agent} is free; "
                f"to add one: treadle serve --cluster {self._address}"
            )
            if self._follower.is_out_of_time:
                await self.recall()
                self._mind_the_time()

    async def _hear(self) -> bool:
        """Whether a worker has the job."""
        job = await self._handle.describe(include_heartbeat_details=True)
        for pulse in await job.heartbeat_details() or ():
            self._follower.hear(messages.load(pulse, Pulse))
        return job.run_state != PendingActivityState.SCHEDULED

    def _mind_the_time(self) -> None:
        if self._follower.is_out_of_time:
            raise Trouble(f"the time budget ran out, while {self._follower.step.id} waited for the cluster")
