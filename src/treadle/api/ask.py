"""Putting one prompt to one agent, read-only, outside any run."""

import asyncio
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from treadle import agents
from treadle.agents.base import AgentEvent, Reply, Request, Spent
from treadle.agents.fit import fit
from treadle.api.settings import sound_project
from treadle.engine.local import Timers, timed_call
from treadle.engine.step.decide import Past, Verdict, decide
from treadle.formats.models import read_only
from treadle.formats.settings import Config
from treadle.formats.slice import Slicer
from treadle.git.locate import find_root
from treadle.plan.errors import Failed, Problem, Refused
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import Log
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets

#: A person is waiting, so a service that is down gets a minute, and not a run's hours.
STALL_SECONDS = 60


class Unanswered(Failed):
    """The agent was asked, and gave no answer that can be used."""


class Answer(NamedTuple):
    message: str
    usage: Usage
    #: As for `--agent`.
    agent: str
    warnings: list[Problem]


def ask(prompt: str, root: Path, cwd: Path, schema: object = None, **flags: object) -> Answer:
    """The agent works in `cwd`. It is chosen as for a run, by `flags` and the settings at `root`.

    `schema` is a JSON Schema for the answer, which only some agents enforce. Secrets are masked both ways.
    """
    project = sound_project(root, flags)
    usual = Slicer(project).usual_agent()
    spec = read_only(project, replace(usual, approval="never", network=False, web_search=False))
    if schema and "structured_output" in agents.agent(spec).TRAITS.can:
        spec = replace(spec, output_schema=json.dumps(schema))
    with Pool() as pool, tempfile.TemporaryDirectory(prefix="treadle-") as scratch:
        log = Log(Path(scratch, "agent.log"), Secrets(pool.env))
        request = Request(
            spec=spec, step="ask", attempt=1, prompt=log.secrets.mask(prompt), cwd=cwd,
            repos={cwd.name: cwd}, writable=(), env={}, conversation=None, totals=Usage(), turn=Turn(),
            pool=pool, log=log, raw_log=Log(None, log.secrets),
        )  # fmt: skip
        return asyncio.run(_ask(request, project.config))


async def _ask(request: Request, config: Config) -> Answer:
    spec, agent = request.spec, agents.agent(request.spec)
    ready = await agent.check(spec, request.cwd, request.pool)
    if ready.problems:
        raise Refused(*ready.problems)
    warnings = ready.warnings + fit(spec, agent.TRAITS).warnings
    history: list[Past] = []
    usage = Usage()
    while True:
        try:
            reply, spent = await _call(replace(request, attempt=len(history) + 1), config.idle_timeout)
        finally:
            if root := find_root(request.cwd):
                agent.tidy(request.cwd, root)
        usage = usage.plus(spent)
        decision = decide(history, Verdict(error=reply.error, failed=()), config.recovery)
        if decision.failure is None:
            return Answer(request.log.secrets.mask(reply.message), usage, str(spec), warnings)
        if decision.action != "retry" or not agent.TRAITS.retried:
            raise Unanswered(f"{spec} gave no answer: {decision.failure.text}")
        history.append(Past("retry"))
        await asyncio.sleep(decision.delay)


async def _call(request: Request, idle_timeout: float) -> tuple[Reply, Usage]:
    usage = Usage()

    def heard(event: AgentEvent) -> None:
        nonlocal usage
        usage = event.usage if isinstance(event, Spent) else usage

    timers = Timers(idle_timeout, patience=min(idle_timeout, STALL_SECONDS))
    reply = await timed_call(request, heard, timers)
    return reply, usage
