"""What every agent must do. A subclass of `Contract` gives it rows, and a `stage` to play them on.

The prompt is a script for the model: see kit/modelstub.py.
"""

import asyncio
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import script
from msgspec.structs import replace

from treadle import agents
from treadle.agents.base import Activity, Request, Spent, Started
from treadle.formats.settings import agent_spec
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import Log
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets

IMITATION = Path(__file__).parent / "kit/imitation.py"

#: Each fault of the model's service, and its class.
FAULTS = {
    "auth": "provider_auth_claim",
    "quota": "quota",
    "usage_limit": "usage_limit",
    "rate_limit": "provider_rate_limit",
    "overloaded": "overloaded",
    "server_error": "provider_runtime_claim",
    "context": "context_full",
    "cut": "transport_disconnect",
    "unknown_model": "unknown_model",
}


class Row(NamedTuple):
    #: As after `--agent`.
    agent: str
    #: More variables for it. `{url}` is the model server.
    env: dict[str, str] = {}
    #: The faults that it is given, and their classes.
    faults: dict[str, str] = FAULTS


def cases(metafunc, rows):
    """For a module's `pytest_generate_tests`."""
    if "fault" in metafunc.fixturenames:
        pairs = [pytest.param(row, fault, id=f"{row.agent}-{fault}") for row in rows for fault in row.faults]
        metafunc.parametrize(("row", "fault"), pairs)
    elif "row" in metafunc.fixturenames:
        metafunc.parametrize("row", rows, ids=[row.agent for row in rows])


def imitate(project):
    """Put the imitations on the project's PATH."""
    programs = {
        "amp": "amp",
        "cursor-agent": "cursor",
        "agy": "antigravity",
        "speaker": "acp",
        "plain": "cmd",
    }
    for program, name in programs.items():
        script(project.bin / program, f'exec "{sys.executable}" -IS "{IMITATION}" {name} "$@"')
    return project


class Call:
    """One call of an agent, with no run around it."""

    def __init__(self, project, spec, prompt, after=None):
        self.project, self.spec, self.prompt = project, spec, prompt
        self.resumes, self.before = (after.conversation, after.totals) if after else (None, Usage())
        self.heard = []

    async def run(self):
        with Pool() as pool:
            pool.env = self.project.env
            request = Request(
                spec=self.spec,
                step="a",
                attempt=1,
                prompt=self.prompt,
                cwd=self.project.root,
                repos={"repo": self.project.root},
                writable=(),
                env={},
                conversation=self.resumes,
                totals=self.before,
                turn=Turn(),
                pool=pool,
                log=Log(self.project.outside / "agent.log", Secrets({})),
                raw_log=Log(self.project.outside / "agent.jsonl", Secrets({})),
            )
            async with asyncio.timeout(300):
                self.reply = await agents.agent(self.spec).run(request, self.heard.append)
        return self

    async def is_priced(self):
        with Pool() as pool:
            pool.env, prices = self.project.env, agents.agent(self.spec).TRAITS.prices
            return not prices or await prices(self.spec, self.project.root, pool)

    def last(self, kind, field, default=None):
        values = (getattr(event, field) for event in reversed(self.heard) if isinstance(event, kind))
        return next(filter(None, values), default)

    conversation = property(lambda self: self.last(Started, "conversation"))
    usage = property(lambda self: self.last(Spent, "usage", Usage()))
    totals = property(lambda self: self.last(Spent, "totals", Usage()))

    def shown(self, kind):
        return "\n".join(
            event.text for event in self.heard if isinstance(event, Activity) and event.kind == kind
        )


def call(project, agent, *directives, after=None, **options):
    prompt = "".join(f"@stub {line}\n" for line in directives)
    return Call(project, replace(agent_spec(agent), **options), prompt, after)


def play(*args, **options):
    return asyncio.run(call(*args, **options).run())


def can(row):
    return agents.agent(agent_spec(row.agent)).TRAITS.can


class Contract:
    """A part that needs a capability holds for the agents that declare it."""

    def test_success_tool_events_usage_and_resume(self, stage, row):
        work = ("write a.txt café", "say Looking.", "shell seq 42 42 | tee b.txt", r"say Done.\nAll of it.")
        first = play(stage, row.agent, *work)
        assert (first.reply.message, first.reply.error) == ("Done.\nAll of it.", None), first.reply
        assert (stage.read("a.txt"), stage.read("b.txt")) == ("café\n", "42\n")
        if "structured_output" in can(row):
            assert "tee b.txt" in first.shown("tool") and "Looking." in first.shown("message"), first.heard
            assert first.shown("tool_output"), first.heard
        if "tokens" in can(row):
            assert first.usage[:3] == (3000, 600, 150), first.usage
        if "cost" in can(row):
            priced = asyncio.run(first.is_priced())
            assert (first.usage.cost_usd is not None) == priced
        assert bool(first.conversation) == ("session_resume" in can(row))
        if first.conversation:
            second = play(stage, row.agent, "say Again.", after=first)
            assert (second.reply.message, second.conversation) == ("Again.", first.conversation), second.reply
            assert "tokens" not in can(row) or second.usage[:3] == (1000, 200, 50), second.usage

    def test_a_lost_conversation_is_told_apart(self, stage, row):
        lost = call(stage, row.agent, "say Hello.")
        lost.resumes = "00000000-0000-4000-8000-000000000000"
        error = asyncio.run(lost.run()).reply.error
        assert (error and error.kind) == ("lost_conversation" if "session_resume" in can(row) else None), (
            error
        )

    def test_each_failure_has_its_class(self, stage, row, fault):
        error = play(stage, row.agent, f"fail {fault}").reply.error
        assert error and error.kind == row.faults[fault], error

    def test_cancelling_leaves_no_process(self, stage, row):
        async def cancel():
            task = asyncio.create_task(call(stage, row.agent, "shell touch started; sleep 600").run())
            while not (stage.root / "started").exists():
                assert not task.done(), task.result().reply
                await asyncio.sleep(0.02)
            task.cancel()
            await asyncio.wait([task])
            return task.cancelled()

        assert asyncio.run(cancel()) and stage.processes() == []
