"""The door to the cluster, whose library is an extra."""

import os
from collections.abc import Callable
from importlib.util import find_spec

from treadle.api.waiting import wait_for
from treadle.engine.executor import Executor
from treadle.plan.errors import Problem, Refused


def _silent(text: str) -> None:
    pass


def executor(address: str, remote: str) -> Executor:
    _need_extra()
    from treadle.cluster.coordinator import Cluster

    return Cluster(address, remote)


def serve(
    cluster: str, *, jobs: int = 1, name: str | None = None, say: Callable[[str], None] = _silent
) -> None:
    """Make this machine a worker of the Temporal server at `cluster`, until it is interrupted."""
    wait_for(aserve(cluster, jobs=jobs, name=name, say=say))


async def aserve(
    cluster: str, *, jobs: int = 1, name: str | None = None, say: Callable[[str], None] = _silent
) -> None:
    """`serve`, in the caller's event loop. `say` is given a line for each job."""
    if jobs < 1:
        raise Refused(Problem("it must be 1 or more", file="--jobs"))
    _need_extra()
    from treadle.cluster import worker

    await worker.serve(cluster, jobs, name or os.uname().nodename, say)


def _need_extra() -> None:
    if not find_spec("temporalio"):
        hint = "install it: pip install '.[cluster]', in treadle's clone"
        raise Refused(Problem("a cluster needs the extra treadle[cluster]", hint))
