"""Putting one prompt to one agent, read-only, outside any run."""

import asyncio
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from treadle import agents
from treadle.agents import failures
from treadle.agents.base import Activity, AgentEvent, Reply, Request, Spent, Stalled
from treadle.agents.fit import fit
from treadle.engine.decide import Past, Verdict, decide
from treadle.formats.files import Files
from treadle.formats.models import read_only
from treadle.formats.project import Project
from treadle.formats.settings import Config, read_config, read_flags
from treadle.formats.slice import Slicer
from treadle.git.locate import find_root
from treadle.plan.errors import Problem, Refused, TreadleError
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import Log
from treadle.process.pool import CannotStart, Pool
from treadle.process.secrets import Secrets

#: A person is waiting, so a service that is down gets a minute, and not a run's hours.
STALL_SECONDS = 60


class Unanswered(TreadleError):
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
    files = Files()
    given = read_flags(files, {key: value for key, value in flags.items() if value is not None})
    config = read_config(files, root, folder=True)
    if files.problems:
        raise Refused(*files.problems)
    project = Project(files, root, root.name, config, given)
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
        return asyncio.run(_ask(request, config))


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
    timer, usage, stalled = asyncio.timeout(idle_timeout), Usage(), ""

    def heard(event: AgentEvent) -> None:
        nonlocal usage, stalled
        was_stalled = stalled
        match event:
            case Spent():
                usage = event.usage
            case Stalled(reason):
                stalled = reason
            case Activity(text, kind) if text and kind != "stderr":
                stalled = ""
        if not timer.expired() and not (stalled and was_stalled):
            patience = min(idle_timeout, STALL_SECONDS) if stalled else idle_timeout
            timer.reschedule(asyncio.get_running_loop().time() + patience)

    try:
        async with timer:
            reply = await agents.agent(request.spec).run(request, heard)
    except CannotStart as error:
        reply = Reply(error=failures.error("cannot_start", str(error)))
    except TimeoutError:
        silence = failures.error("transport_timeout", f"it was ended, silent for {idle_timeout:g} s")
        reply = Reply(error=failures.error("unreachable", stalled) if stalled else silence)
    return reply, usage
