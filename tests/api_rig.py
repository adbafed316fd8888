"""An API model that talks to the kit's scripted server, on loopback.

Test modules both import this and name it as a plugin, hence: PYTEST_DONT_REWRITE
"""

import asyncio
import json
import shutil
import threading

import pytest
from kit import modelstub
from msgspec.structs import replace

from treadle import agents
from treadle.agents.base import Request, Started
from treadle.formats.settings import agent_spec
from treadle.plan.script import Turn
from treadle.plan.usage import Usage
from treadle.process.output import Log
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets

AGENTS = ["openai:model", "anthropic:model", "xai:model", "openrouter:maker/model"]
DONE = r"say Done.\nSTATUS: PASS\nNEXT_PROMPT_SAFE: yes"


def directives(*lines):
    return "".join(f"@stub {line}\n" for line in lines)


class Rig:
    def __init__(self, project, server, pool):
        self.project, self.pool, self.events = project, pool, []
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.env = {f"{name}_BASE_URL": f"{self.url}/v1" for name in ("OPENAI", "XAI", "OPENROUTER")}
        self.env["ANTHROPIC_BASE_URL"] = self.url
        project.env |= self.env
        pool.env = dict(project.env)
        (project.bin / "bwrap").symlink_to(shutil.which("bwrap"))

    def request(self, *lines, agent="openai:model", conversation=None, writable=(), env=None, **spec):
        log = Log(self.project.outside / "step.log", Secrets(self.pool.env))
        return Request(
            spec=replace(agent_spec(agent), **spec),
            step="one",
            attempt=1,
            prompt=directives(*lines),
            cwd=self.project.root,
            repos={"repo": self.project.root},
            writable=writable,
            env=env or {},
            conversation=conversation,
            totals=Usage(),
            turn=Turn(),
            pool=self.pool,
            log=log,
            raw_log=log.beside(".jsonl"),
        )

    def start(self, *lines, **options):
        request, self.events = self.request(*lines, **options), []
        return agents.agent(request.spec).run(request, self.events.append)

    def turn(self, *lines, **options):
        return asyncio.run(self.start(*lines, **options))

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def conversation(self):
        return self.heard(Started)[0].conversation

    @property
    def requests(self):
        path = self.project.outside / "requests"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.fixture
def rig(project, monkeypatch):
    """The client's own retries take seconds, and are off."""
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    monkeypatch.setattr("treadle.agents.api_models.RETRIES", 0)
    with modelstub.Server(0, project.outside / "requests") as server, Pool() as pool:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield Rig(project, server, pool)
        finally:
            server.shutdown()
