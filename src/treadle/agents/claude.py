"""Anthropic's Claude Code, through `claude -p --output-format stream-json`."""

import base64
import json
import mimetypes
import os
import sys
from pathlib import Path

from treadle.agents import failures, placeholders, probe
from treadle.agents.base import Activity, AgentError, Emit, Readiness, Reply, Request, Spent, Stalled, Started
from treadle.agents.jsonl import Json, action, as_task, command, converse, tool_result
from treadle.agents.traits import USUAL, Traits
from treadle.git.locate import common_dir, private_dir
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem
from treadle.plan.usage import Usage
from treadle.process.output import last_lines
from treadle.process.pool import Pool

TRAITS = Traits(
    can=USUAL | {"sandbox", "images", "output_schema", "web_search", "tokens", "cost"},
    honours=frozenset(
        {"model", "effort", "network", "system_prompt", "append_system_prompt", "allowed_tools", "max_turns"}
    ),
    max_prompt=10_000_000,
    program="claude",
    install="npm install -g @anthropic-ai/claude-code",
    needs="stream-json --permission-mode --resume --settings",
    needs_for=lambda spec: {"--model": spec.model, "--effort": spec.effort, "--input-format": spec.images},
    login_check=("auth", "status"),
    login="claude auth login",
)

_MODES = {"read-only": "dontAsk", "workspace-write": "acceptEdits", "danger-full-access": "bypassPermissions"}
_CODES = {
    "authentication_failed": "provider_auth_claim",
    "billing_error": "quota",
    "model_not_found": "unknown_model",
}
#: The permission mode allows these inside the workspace. Allowed by name, they would reach beyond it.
_FILE_TOOLS = ("Edit", "Write", "NotebookEdit")
_SANDBOX_FAILED = "Sandbox is required but failed to initialize"


async def check(spec: AgentSpec, root: Path, pool: Pool, found: Readiness) -> None:
    if spec.sandbox == "danger-full-access":
        if os.geteuid() == 0 and not pool.env.get("IS_SANDBOX"):
            cause = "claude refuses to run as root without its sandbox"
            found.problems.append(Problem(cause, "in a throwaway machine, set IS_SANDBOX=1"))
    elif sys.platform == "linux" and not found.problems:
        found.problems += await _sandbox_problems(pool)


async def _sandbox_problems(pool: Pool) -> list[Problem]:
    if missing := [name for name in ("bwrap", "socat") if not probe.which(name, pool)]:
        hint = f"install the packages bubblewrap and socat, {failures.NO_SANDBOX}"
        return [Problem(f"claude's sandbox cannot start without {' and '.join(missing)}", hint)]
    works, output = await probe.try_out(["bwrap", "--ro-bind", "/", "/", "--unshare-net", "true"], pool)
    hint = f"allow bubblewrap to make user namespaces, {failures.NO_SANDBOX}"
    return [] if works else [Problem(f"claude's sandbox cannot start: {last_lines(output, 3)}", hint)]


def _argv(request: Request) -> list[str]:
    spec = request.spec
    # Unless Bash is allowed by name, a command with a variable or a loop is denied, even in the sandbox.
    tools = {"Bash": True, "WebSearch": spec.web_search, "WebFetch": spec.web_search or spec.network}
    tools |= dict.fromkeys((name for name in spec.allowed_tools if name not in _FILE_TOOLS), True)
    if spec.sandbox == "read-only":
        tools |= dict.fromkeys(_FILE_TOOLS, False)
    options = {
        "-p": True,
        "--output-format": "stream-json",
        "--verbose": True,
        "--permission-mode": _MODES[spec.sandbox],
        "--settings": spec.sandbox != "danger-full-access" and json.dumps({"sandbox": _sandbox(request)}),
        "--model": spec.model,
        "--effort": spec.effort,
        "--resume": request.conversation,
        "--system-prompt": spec.system_prompt,
        "--append-system-prompt": spec.append_system_prompt,
        "--max-turns": spec.max_turns,
        "--json-schema": spec.output_schema,
        "--allowedTools": ",".join(name for name, allowed in tools.items() if allowed),
        "--disallowedTools": ",".join(name for name, allowed in tools.items() if not allowed),
        "--input-format": "stream-json" if spec.images else None,
        "--add-dir": request.writable,
    }
    return command(request, TRAITS, options)


def _sandbox(request: Request) -> Json:
    sandbox: Json = {"enabled": True, "autoAllowBashIfSandboxed": True}
    sandbox |= {"allowUnsandboxedCommands": False, "failIfUnavailable": True}
    if request.spec.network:
        sandbox["network"] = {"allowedDomains": ["*"]}
    # The sandbox leaves most of git's folder writable, and treadle's own records are in there.
    closed = [private_dir(root) for root in request.repos.values() if (root / ".git").exists()]
    if request.spec.sandbox == "read-only":
        closed += [*request.repos.values(), *request.writable]
    return sandbox | {"filesystem": {"denyWrite": list(map(str, dict.fromkeys(closed)))}}


def _stdin(request: Request) -> str:
    text = as_task(request.prompt)
    if not request.spec.images:
        return text
    content: list[Json] = [{"type": "text", "text": text}]
    for image in request.spec.images:
        data = base64.b64encode(image.read_bytes()).decode()
        source = {"type": "base64", "media_type": mimetypes.guess_type(image)[0], "data": data}
        content.insert(-1, {"type": "image", "source": source})
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"


async def run(request: Request, emit: Emit) -> Reply:
    return await follow(_argv(request), _stdin(request), request, emit)


async def follow(argv: list[str], stdin: str, request: Request, emit: Emit) -> Reply:
    """Run any program that prints Claude's `stream-json`."""
    code = ""
    resets: float | None = None
    messages, counted = set[str](), Usage()  # so that a turn that is cut short still counts
    violations: list[str] = []
    no_sandbox: AgentError | None = None

    def read(event: Json) -> Reply | None:
        nonlocal code, resets, no_sandbox, counted
        match event:
            case {"type": "system", "subtype": "init"}:
                emit(Started(event.get("session_id"), event.get("model")))
            case {"type": "system", "subtype": "api_retry", "error_status": None | 503 | 529 as status}:
                emit(Stalled("the service is overloaded" if status else "the service is unreachable"))
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as info}:
                resets = info.get("resetsAt")
            case {"type": "assistant", "error": str(code)}:
                pass
            case {"type": "assistant", "message": message}:
                if not event.get("parent_tool_use_id"):  # a subagent may use another model
                    emit(Started(model=message.get("model")))
                for block in message["content"]:
                    if block.get("name"):
                        emit(Activity(action(block["name"], block.get("input")), "tool"))
                    emit(Activity(block.get("thinking") or "", "thinking"))
                    emit(Activity(block.get("text") or ""))
                if message.get("usage") and (key := message.get("id") or str(len(messages))) not in messages:
                    messages.add(key)
                    emit(Spent(counted := counted.plus(_usage(message["usage"]))))
            case {"type": "user", "message": {"content": [{"content": str(text)} as outcome]}}:
                violations.extend(failures.denials(text))
                emit(tool_result(text, outcome.get("is_error")))
                # The sandbox starts with the first command. If it cannot, Claude goes on, and exits 0.
                if outcome.get("is_error") and text.startswith(_SANDBOX_FAILED):
                    remedy = f"a long TMPDIR is one cause: shorten it, {failures.NO_SANDBOX}"
                    no_sandbox = failures.error("sandbox", f"{text.partition('. ')[0]} ({remedy})")
                    return Reply(error=no_sandbox)
            case {"type": "result"}:
                _report_usage(event, counted, request.totals, emit)
                refused = (
                    d if isinstance(d, str) else action(d["tool_name"], d["tool_input"])
                    for d in event.get("permission_denials") or ()
                )
                denied = tuple(dict.fromkeys([*refused, *violations]))
                answer = event.get("result") or ""
                if event.get("is_error"):
                    return Reply("" if code else answer, _error(event, code, resets), denied)
                return Reply(answer, no_sandbox, denied)
        return None

    return await converse(argv, stdin, request, emit, read)


def _usage(used: Json) -> Usage:
    cached = used.get("cache_read_input_tokens") or 0
    fresh = (used.get("input_tokens") or 0) + (used.get("cache_creation_input_tokens") or 0)
    thinking = (used.get("output_tokens_details") or {}).get("thinking_tokens")
    return Usage(fresh + cached, cached, used.get("output_tokens"), thinking)


def _report_usage(result: Json, counted: Usage, before: Usage, emit: Emit) -> None:
    """Tokens are for this turn, but the cost is for the whole conversation."""
    usage = _usage(result["usage"]) if result.get("usage") else counted
    total, earlier = result.get("total_cost_usd"), before.cost_usd or 0
    if total is not None:
        # If a turn did work and the total has not grown, the count has started again.
        counted_on = total > earlier or (total == earlier and result.get("is_error"))
        usage = usage._replace(cost_usd=total - earlier if counted_on else total)
    emit(Spent(usage, Usage(cost_usd=total)))


def _error(result: Json, code: str, resets: float | None) -> AgentError:
    text = "; ".join(result.get("errors") or ()) or result.get("error") or result.get("result")
    text = str(text or "the agent failed without saying why")
    if str(result.get("terminal_reason")).startswith("aborted"):
        return failures.error("user_cancelled", "claude was interrupted")
    if result.get("subtype") in ("error_max_turns", "error_max_budget_usd"):
        return failures.error("limit_reached", text)
    if "[auto_mode_unchecked]" in text:
        return failures.error("approval_denied", text)
    if code == "rate_limit" and resets:
        return failures.error("usage_limit", text, resets)
    return failures.told(text, _CODES.get(code))


def tidy(cwd: Path, root: Path) -> None:
    """Claude removes its placeholders itself, unless it is killed. Its empty folders it always leaves."""
    git = common_dir(root)
    placeholders.remove_files([git / "config.lock", git / "hooks"])
    for folder in placeholders.places(cwd, root):
        placeholders.remove_files([*folder.glob(".*"), *folder.glob(".claude/*")])
        placeholders.remove_folders(folder, ".claude/.cc-writes", ".claude")
    placeholders.remove_folders(git.parent, ".claude/.cc-writes", ".claude")
