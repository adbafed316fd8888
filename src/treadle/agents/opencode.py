"""OpenCode, through `opencode run --format json`."""

import json
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from treadle.agents import failures, probe
from treadle.agents.base import Activity, Emit, Readiness, Reply, Request, Spent, Started
from treadle.agents.jsonl import Json, action, command, converse, tool_result
from treadle.agents.traits import USUAL, Traits
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem, suggest
from treadle.plan.usage import Usage
from treadle.process.pool import Pool


async def _models(spec: AgentSpec, root: Path, pool: Pool, *more: str) -> tuple[bool, str]:
    return await probe.try_out([probe.program_of(spec, TRAITS, pool), "models", *more], pool, root)


async def _prices(spec: AgentSpec, root: Path, pool: Pool) -> bool:
    """It lists each model's name, and then its JSON, where a price that it does not know is 0."""
    if not spec.model:
        return False
    _, listed = await _models(spec, root, pool, spec.model.partition("/")[0], "--verbose")
    with suppress(ValueError, LookupError, TypeError):
        about, _ = json.JSONDecoder().raw_decode(f"\n{listed}".partition(f"\n{spec.model}\n")[2])
        return bool(about["cost"]["input"] or about["cost"]["output"])
    return False


TRAITS = Traits(
    can=USUAL | {"images", "tokens", "cost"},
    honours=frozenset({"model", "effort", "profile", "network"}),
    program="opencode",
    install="npm install -g opencode-ai",
    needs="--format --session",
    subcommand=("run",),
    needs_for=lambda spec: {"--auto": spec.sandbox == "danger-full-access"},
    login="opencode auth login",
    prices=_prices,
)

_KINDS = {"ContextOverflowError": "context_full", "ProviderAuthError": "provider_auth_claim"}
_REFUSALS = ("The user has specified a rule", "The user rejected permission")


async def check(spec: AgentSpec, root: Path, pool: Pool, found: Readiness) -> None:
    """An unknown model would fail as "Unexpected server error", and be retried."""
    if spec.model and not found.problems:
        works, listed = await _models(spec, root, pool)
        if works and spec.model not in listed.split():
            hint = suggest(spec.model, listed.split())
            found.problems.append(Problem(f"opencode has no model {spec.model!r}", hint))


def _permissions(request: Request) -> Json:
    """Denied, a tool fails and the turn goes on. Left to ask, it would end the turn."""
    spec, env = request.spec, request.environ
    rules: Json = {}
    with suppress(ValueError, TypeError):
        rules |= json.loads(env.get("OPENCODE_PERMISSION", "{}"))
    if spec.sandbox == "danger-full-access":
        return rules
    folders = (*request.writable, Path(env.get("TMPDIR") or "/tmp"))
    rules.setdefault("external_directory", {"*": "deny", **{f"{folder}/*": "allow" for folder in folders}})
    denied = [] if spec.network else ["webfetch", "websearch"]
    denied += ["edit", "bash"] if spec.sandbox == "read-only" else []
    return rules | dict.fromkeys(denied, "deny")


def _argv(request: Request) -> list[str]:
    spec = request.spec
    options = {
        "--format": "json",
        "--auto": spec.sandbox == "danger-full-access",
        "--model": spec.model,
        "--variant": spec.effort,
        "--agent": spec.profile,
        "--session": request.conversation,
        "--file": spec.images,
    }
    return command(request, TRAITS, options, "run")


async def run(request: Request, emit: Emit) -> Reply:
    # No event is final: after a stop or a full context, it may sum up the conversation and go on.
    reply: Reply | None = None
    said, denied, spent = list[str](), list[str](), Usage()

    def read(event: Json) -> None:
        nonlocal reply, spent
        match event:
            case {"type": "step_start", "sessionID": str(session)}:
                emit(Started(session))
                reply = None
                said.clear()
            case {"type": "text", "part": {"text": str(text)}}:
                said.append(text)
                emit(Activity(text))
            case {"type": "tool_use", "part": {"tool": str(tool), "state": state}}:
                emit(Activity(call := action(tool, state.get("input")), "tool"))
                failed = state.get("error") or (state.get("metadata") or {}).get("exit")
                output = state.get("error") or state.get("output") or ""
                emit(tool_result(output, failed))
                denied.extend([call] if failed and output.startswith(_REFUSALS) else [])
            case {"type": "step_finish", "part": part}:
                reply = Reply("\n".join(said)) if part.get("reason") == "stop" else reply
                spent = spent.plus(_usage(part))
                emit(Spent(spent))
            case {"type": "error", "error": {"name": str(name)} as error}:
                text = (error.get("data") or {}).get("message") or name
                reply = Reply("\n".join(said), failures.told(text, _KINDS.get(name)))

    request = replace(request, env={**request.env, "OPENCODE_PERMISSION": json.dumps(_permissions(request))})
    ended = await converse(_argv(request), request.prompt, request, emit, read, lambda: reply)
    return replace(ended, denied=tuple(denied))


def _usage(step: Json) -> Usage:
    """Its counts do not overlap."""
    used, cache = step["tokens"], step["tokens"]["cache"]
    taken = used["input"] + cache["read"] + cache["write"]
    cost = step.get("cost") or None  # 0 is its word for a price that it does not know
    return Usage(taken, cache["read"], used["output"] + used["reasoning"], used["reasoning"], cost)
