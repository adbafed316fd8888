"""OpenCode, through `opencode run --format json`."""

import json
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from treadle.agents import failures, probe
from treadle.agents.argv import flags
from treadle.agents.base import Activity, Emit, Readiness, Reply, Request, Spent, Started
from treadle.agents.jsonl import Json, action, converse
from treadle.agents.traits import BASICS, Traits
from treadle.plan.errors import Problem, suggest
from treadle.plan.model import AgentSpec
from treadle.plan.usage import Usage
from treadle.process.pool import Pool

TRAITS = Traits(
    can=BASICS | {"structured_output", "session_resume", "read_only", "images", "tokens", "cost"},
    honours=frozenset({"model", "effort", "profile", "network"}),
    program="opencode",
    install="npm install -g opencode-ai",
    login="opencode auth login",
)

_REFUSALS = ("The user has specified a rule", "The user rejected permission")


async def check(spec: AgentSpec, root: Path, pool: Pool) -> Readiness:
    needs = ["--format", "--session", *(["--auto"] if spec.sandbox == "danger-full-access" else [])]
    problems = await probe.lacks(spec, TRAITS, needs, pool, ["run"])
    if spec.model and not problems:  # or it would fail as "Unexpected server error", and be retried
        works, listed = await probe.try_out([probe.program_of(spec, TRAITS, pool), "models"], pool, root)
        if works and spec.model not in listed.split():
            problems.append(
                Problem(f"opencode has no model {spec.model!r}", suggest(spec.model, listed.split()))
            )
    return Readiness(problems)


def _permissions(request: Request) -> Json:
    """Denied, a tool fails and the turn goes on. Left to ask, it would end the turn."""
    spec, env = request.spec, {**request.pool.env, **request.env}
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
    return [probe.program_of(spec, TRAITS, request.pool), "run", *flags(options), *spec.args]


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
                output = state.get("error") or state.get("output") or "\n"
                emit(Activity(output, "tool_failed" if failed else "tool_output"))
                denied.extend([call] if failed and output.startswith(_REFUSALS) else [])
            case {"type": "step_finish", "part": part}:
                reply = Reply("\n".join(said)) if part.get("reason") == "stop" else reply
                spent = spent.plus(_usage(part))
                emit(Spent(spent))
            case {"type": "error", "error": {"name": str(name)} as error}:
                text = (error.get("data") or {}).get("message") or name
                kind = {"ContextOverflowError": "context_full", "ProviderAuthError": "provider_auth_claim"}
                reply = Reply("\n".join(said), failures.error(kind.get(name) or failures.kind_of(text), text))

    request = replace(request, env={**request.env, "OPENCODE_PERMISSION": json.dumps(_permissions(request))})
    ended = await converse(_argv(request), request.prompt, request, emit, read, lambda: reply)
    return replace(ended, denied=tuple(denied))


def _usage(step: Json) -> Usage:
    """Its counts do not overlap."""
    used, cache = step["tokens"], step["tokens"]["cache"]
    taken = used["input"] + cache["read"] + cache["write"]
    return Usage(
        taken, cache["read"], used["output"] + used["reasoning"], used["reasoning"], step.get("cost")
    )


def tidy(cwd: Path, root: Path) -> None:
    """It leaves nothing in the checkout."""
