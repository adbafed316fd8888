"""Reaching the Temporal server, and the names by which both sides know things there."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from treadle.plan.errors import Problem, Refused

ACTIVITY = "treadle-job"
#: How often a worker says how its job stands, and the coordinator looks.
BEAT = 0.5
_ANSWER_SECONDS = 5


def queue(agent: str) -> str:
    return f"treadle/{agent}"


async def connect(address: str, identity: str | None = None, namespace: str | None = None) -> Client:
    """The namespace, TLS and the API key come from Temporal's own variables and config file."""
    if not re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}", address):
        raise Refused(Problem(f"{address!r} is not HOST:PORT", "write it like localhost:7233", "--cluster"))
    async with _in_time(address):
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        if namespace:
            settings["namespace"] = namespace
        quiet = Runtime(telemetry=TelemetryConfig(logging=None))  # it would log retries to standard output
        client = await Client.connect(**settings, identity=identity, runtime=quiet)
    await is_offered(client, "cmd")  # only a real question finds a wrong namespace or key
    return client


async def is_offered(client: Client, agent: str) -> bool:
    """Whether a worker has asked for this agent's jobs in the last few minutes."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue(agent)),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    async with _in_time(client.service_client.config.target_host):
        return bool((await client.workflow_service.describe_task_queue(request)).pollers)


@asynccontextmanager
async def _in_time(address: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            yield
    except (OSError, RuntimeError, ValueError, RPCError) as error:
        why = f"no answer in {_ANSWER_SECONDS} s" if isinstance(error, TimeoutError) else str(error)
        # A failure to connect is a nest of Rust's errors, of which the innermost says it all.
        why = [why, *re.findall(r'(?:message|error): "([^"]+)"', why)][-1]
        hint = "check the address and your TEMPORAL_* settings, or start one: temporal server start-dev"
        raise Refused(Problem(f"the Temporal server at {address} cannot be used: {why}", hint)) from None
