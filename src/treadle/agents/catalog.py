"""Whether the models that a run will ask for are in their agent's live catalog. Only Codex has one."""

import asyncio
import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from treadle.agents.base import Readiness
from treadle.agents.jsonl import Json
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem, suggest
from treadle.process.pool import CannotStart, Job, Pool, Talk

SECONDS = 10
#: No answer, or one of a shape that we do not know.
_UNREADABLE = (OSError, CannotStart, ValueError, LookupError, TypeError, AttributeError)


async def check(specs: Iterable[AgentSpec], root: Path, pool: Pool, found: Readiness) -> None:
    """Each program is asked once, and nothing is cached: an account's models change."""
    programs: dict[str, list[AgentSpec]] = {}
    for spec in dict.fromkeys(specs):
        if spec.name == "codex" and spec.model:
            programs.setdefault(spec.program or "codex", []).append(spec)
    for program, its_specs in programs.items():
        try:
            async with pool.talk(Job([program, "app-server", "--stdio"], root), lambda _: None) as talk:
                await _compare(_Server(talk, root), its_specs, found)
        except _UNREADABLE as error:
            why = f"no answer after {SECONDS} s" if isinstance(error, TimeoutError) else error
            cause = f"codex's list of models could not be read ({why}), so the models are not checked"
            found.warnings.append(Problem(cause))


async def _compare(server: "_Server", specs: list[AgentSpec], found: Readiness) -> None:
    async with asyncio.timeout(SECONDS):
        models = await server.models()
    elsewhere = any(spec.model not in models for spec in specs) and await server.has_other_provider()
    for spec in specs:
        name = spec.model or ""
        if name in models:
            if spec.images and "image" not in models[name]:
                found.problems.append(Problem(f"the model {name!r} takes no images", "name one that does"))
        elif elsewhere or spec.profile or spec.args:  # either of those may name a provider too
            cause = f"the model {name!r} is not in codex's catalog, which may not cover your provider"
            found.warnings.append(Problem(cause))
        else:
            found.problems.append(Problem(f"codex does not offer the model {name!r}", suggest(name, models)))


class _Server:
    """`codex app-server`: JSON-RPC, a message per line."""

    def __init__(self, talk: Talk, root: Path) -> None:
        self._talk, self._root, self._ids = talk, root, count(1)

    async def models(self) -> dict[str, list[str]]:
        """Each model, with the kinds of input that it takes."""
        await self._ask("initialize", clientInfo={"name": "treadle", "version": "1"})
        self._send(method="initialized")
        models, cursor = {}, None
        while True:
            page = await self._ask("model/list", limit=100, cursor=cursor, includeHidden=True)
            for entry in page["data"]:
                models[entry.get("model") or entry["id"]] = entry.get("inputModalities") or ["text", "image"]
            if not (cursor := page.get("nextCursor")):
                return models

    async def has_other_provider(self) -> bool:
        """Codex lists OpenAI's models even where it is set to use a local server or a gateway."""
        with suppress(*_UNREADABLE):
            async with asyncio.timeout(SECONDS):
                config = (await self._ask("config/read", cwd=str(self._root)))["config"]
            return config.get("model_provider") not in (None, "openai") or bool(config.get("openai_base_url"))
        return False

    def _send(self, **message: object) -> None:
        self._talk.writer.write(json.dumps(message).encode() + b"\n")

    async def _ask(self, method: str, **params: object) -> Json:
        self._send(id=(number := next(self._ids)), method=method, params=params)
        async for line in self._talk.reader:
            match json.loads(line) if line.startswith(b"{") else None:
                case {"id": answered, "result": dict(result)} if answered == number:
                    return result
                case {"id": answered, "error": {"message": message}} if answered == number:
                    raise ValueError(message)
        raise ValueError(f"its app-server exited with status {await self._talk.status}")
