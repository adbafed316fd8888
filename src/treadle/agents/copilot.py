"""GitHub's Copilot CLI, through `copilot --output-format json`."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from treadle.agents import failures, probe
from treadle.agents.base import Activity, AgentError, Emit, Readiness, Reply, Request, Spent, Started
from treadle.agents.jsonl import Json, action, as_task, command, converse, tool_result
from treadle.agents.traits import USUAL, Traits
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem
from treadle.plan.usage import Usage
from treadle.process.pool import Pool

TRAITS = Traits(
    can=USUAL | {"sandbox", "images", "web_search", "tokens"},
    honours=frozenset({"model", "effort", "profile", "network"}),
    own_network=True,
    program="copilot",
    install="npm install -g @github/copilot",
    needs="--output-format --session-id --usage-output-file --no-ask-user --deny-tool",
    login="copilot login",
)

_KINDS = {"authentication": "provider_auth_claim", "quota": "quota", "context_limit": "context_full"}
_REMEDY = f"install the packages bubblewrap, slirp4netns and iptables, {failures.NO_SANDBOX}"
_COUNTS = ("inputTokens", "cacheReadTokens", "outputTokens", "reasoningTokens")


async def check(spec: AgentSpec, root: Path, pool: Pool, found: Readiness) -> None:
    if not found.problems and spec.sandbox == "workspace-write" and sys.platform == "linux":
        missing = [name for name in ("bwrap", "slirp4netns") if not probe.which(name, pool)]
        missing += [] if os.access("/dev/net/tun", os.R_OK | os.W_OK) else ["/dev/net/tun"]
        if missing:
            cause = f"copilot's sandbox cannot start without {' and '.join(missing)}"
            found.problems.append(Problem(cause, _REMEDY))


def _argv(request: Request, session: str, usage: Path) -> list[str]:
    spec = request.spec
    full = spec.sandbox == "danger-full-access"
    options = {
        "--output-format": "json",
        "--no-ask-user": True,
        "--usage-output-file": usage,
        # It names a session only at the end, which a turn that is cut short never reaches.
        "--resume" if request.conversation else "--session-id": session,
        "--sandbox": not full,
        "--allow-all": full,
        "--allow-all-tools": spec.sandbox == "workspace-write",
        "--deny-tool": ("write", "shell") if spec.sandbox == "read-only" else (),
        "--allow-all-urls": spec.network or spec.web_search,
        "--disable-builtin-mcps": not (full or spec.network or spec.web_search),  # they act on GitHub
        "--excluded-tools": not spec.web_search and "web_search",
        "--model": spec.model,
        "--reasoning-effort": spec.effort,
        "--agent": spec.profile,
        "--attachment": spec.images,
        "--add-dir": request.writable,
    }
    return command(request, TRAITS, options)


async def run(request: Request, emit: Emit) -> Reply:
    session = request.conversation or str(uuid4())
    message, calls, denied = "", dict[str, str](), list[str]()
    problem: AgentError | None = None
    halt: AgentError | None = None

    def read(event: Json) -> Reply | None:
        nonlocal message, problem, halt
        data = event.get("data") or {}
        match event["type"]:
            case "user.message":
                emit(Started(session))
            case "assistant.message" if not data.get("parentToolCallId"):  # which a subagent's has
                message, problem = data["content"], None
                emit(Started(model=data.get("model")))
                emit(Activity(message))
            case "tool.execution_start":
                calls[data["toolCallId"]] = call = action(data["toolName"], data.get("arguments"))
                emit(Activity(call, "tool"))
            case "tool.execution_complete":
                call, error = calls.pop(data["toolCallId"], ""), data.get("error") or {}
                output = error["message"] if error else data["result"]["content"]
                emit(tool_result(output, error or (data.get("shellExecution") or {}).get("exitCode")))
                denied.extend([call] if error.get("code") == "denied" else failures.denials(output))
                if output.startswith("<error:") and "Cannot start sandboxed" in output:  # and it would go on
                    return Reply(error=(halt := failures.error("sandbox", f"{output[:300]} ({_REMEDY})")))
            case "session.error":
                problem = failures.told(data["message"], _KINDS.get(data.get("errorType", "")))
            case "abort":  # and then it exits 0
                problem = failures.error("user_cancelled", "copilot was interrupted")
            case "result":
                return Reply(message, halt or problem, tuple(denied))
        return None

    with TemporaryDirectory() as folder:
        usage = Path(folder, "usage.json")
        argv = _argv(request, session, usage)
        try:
            return await converse(argv, as_task(request.prompt), request, emit, read)
        finally:
            _report_usage(usage, request.totals, emit)


def _report_usage(file: Path, before: Usage, emit: Emit) -> None:
    """The file counts the whole conversation."""
    with suppress(OSError, ValueError, LookupError):
        totals = Usage()
        for model in json.loads(file.read_bytes())["modelMetrics"].values():
            totals = totals.plus(Usage(*map(model["usage"].get, _COUNTS)))
        if totals.tokens:
            emit(Spent(totals.minus(before) if totals.tokens >= (before.tokens or 0) else totals, totals))
