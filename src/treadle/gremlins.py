"""gremlins' Python API: a program that has `from gremlins… import` takes the same names from here."""

import asyncio
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from treadle.agents import failures
from treadle.agents.base import Agent, Emit, Reply, Request, Spent
from treadle.agents.traits import BASICS, Traits
from treadle.api.ask import Unanswered, ask
from treadle.api.plans import load
from treadle.api.runs import arun
from treadle.cli.flags import add_plan, add_run_flags, run_options
from treadle.cli.inputs import gathered
from treadle.cli.look import EXITS
from treadle.cli.parser import Parser
from treadle.formats.files import Files
from treadle.formats.pipelines import clients
from treadle.formats.pipelines.shelf import Shelf
from treadle.plan.errors import Refused
from treadle.plan.model import Plan, Step
from treadle.plan.usage import Usage

Events = list[dict[str, Any]]


class CompletedRun(NamedTuple):
    exit_code: int
    text_result: str | None = None
    events: Events | None = None
    cost_usd: float | None = None


@dataclass
class Client:
    provider: str
    model: str

    @classmethod
    def parse(cls, text: str) -> Self:
        provider, _, model = text.partition(":")
        if not model:
            raise ValueError(f"{text!r} is not PROVIDER:MODEL")
        clients.client(text)
        return cls(provider, model)

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"

    async def run(
        self, prompt: str, *, label: str, model: str | None = None, cwd: Path | None = None, **more: Any
    ) -> CompletedRun:
        """One prompt, read-only and outside any run."""
        here, agent = cwd or Path.cwd(), f"{self.provider}:{model or self.model}"
        try:
            answer = await asyncio.to_thread(ask, prompt, here, here, agent=agent)
        except Unanswered as error:
            return CompletedRun(1, str(error))
        return CompletedRun(0, answer.message, None, answer.usage.cost_usd)


class RecordedCall(NamedTuple):
    prompt: str
    label: str
    model: str | None = None
    raw_path: Path | None = None
    capture_events: bool = False
    cwd: Path | None = None


@dataclass
class FakeClient(Client):
    """Replays each stage's `stream-json` events, which are a list or the path of a file of them."""

    provider: str = "fake"
    model: str = "fake"
    fixtures: Mapping[str, Events | str | Path] = field(default_factory=dict)
    calls: list[RecordedCall] = field(default_factory=list)

    async def run(
        self, prompt: str, *, label: str, model: str | None = None, cwd: Path | None = None, **more: Any
    ) -> CompletedRun:
        call = RecordedCall(
            prompt, label, model, more.get("raw_path"), more.get("capture_events", False), cwd
        )
        self.calls.append(call)
        events = self.fixtures[label]
        if not isinstance(events, list):
            events = [json.loads(line) for line in Path(events).read_text().splitlines() if line.strip()]
        result = next((event for event in reversed(events) if event.get("type") == "result"), {})
        return CompletedRun(
            0, result.get("result"), events if call.capture_events else None, result.get("total_cost_usd")
        )


class _Injected(Agent):
    TRAITS = Traits(BASICS | {"cost"}, retried=False, pretends=True)

    def __init__(self, client: Client) -> None:
        self._client = client

    async def run(self, request: Request, emit: Emit) -> Reply:
        done = await self._client.run(
            request.prompt,
            label=request.env["TREADLE_STAGE"],
            model=request.spec.model,
            raw_path=request.raw_log.path,
            capture_events=True,
            cwd=request.cwd,
        )
        emit(Spent(Usage(cost_usd=done.cost_usd)))
        error = failures.error("command_failed", f"the client exited with {done.exit_code}")
        return Reply(done.text_result or "", error if done.exit_code else None)

    def tidy(self, cwd: Path, root: Path) -> None:
        """It has no machinery of its own."""


class Pipeline(NamedTuple):
    name: str
    stages: tuple[Step, ...]
    plan: Plan

    @classmethod
    def from_yaml(cls, path: str | Path) -> Self:
        """Raises `ValueError` with every problem."""
        try:
            plan = load(path)
        except Refused as refused:
            raise ValueError(str(refused)) from refused
        return cls(plan.flow.name if plan.flow else Path(path).stem, plan.steps, plan)


def resolve_pipeline_path(name: str, base_dir: Path) -> Path:
    if not (path := Shelf(Files(), Path(base_dir).resolve()).pipeline(name, Path(base_dir).resolve())):
        raise FileNotFoundError(f"there is no pipeline {name!r}")
    return path


async def run_pipeline(
    path: str | Path, *, argv: Sequence[str] = (), gremlin_id: str | None = None, client: Client | None = None
) -> int:
    """Run it as `treadle run` would, and return that command's exit."""
    parser = Parser("treadle run", None)
    add_plan(parser)
    add_run_flags(parser)
    try:
        options = run_options(
            parser.read(gathered([str(path), *argv, *(["--id", gremlin_id] if gremlin_id else [])]))
        )
        if type(client) is Client:
            options["client"] = str(client)
        elif client:
            options["agent"] = _Injected(client)
        return EXITS[(await arun(path, **options)).state]
    except Refused as refused:
        print(refused, file=sys.stderr)
        return 2
