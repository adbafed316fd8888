"""What ends an agent that has lost its service."""

import asyncio

import pytest

from treadle.agents.base import Activity, Stalled
from treadle.engine.local import Timers


@pytest.mark.parametrize(("kind", "ending"), [("stderr", "unreachable"), ("thinking", "transport_timeout")])
def test_an_agent_that_thinks_again_has_its_service_back(kind, ending):
    async def expiry():
        timers = Timers(1000)
        async with timers.timer:
            timers.heard(Stalled("the service is unreachable"))
            timers.heard(Activity("Hmm.", kind))
            return timers.expiry().kind

    assert asyncio.run(expiry()) == ending
