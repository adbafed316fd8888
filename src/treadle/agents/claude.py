"""Anthropic's Claude Code, through `claude -p --output-format stream-json`."""

import base64
import json
import mimetypes
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

from treadle.agents import failures, probe
from treadle.agents.base import Activity, AgentError, Emit, Readiness, Reply, Request, Spent, Stalled, Started
from treadle.agents.jsonl import Json, converse
from treadle.git.locate import common_dir
from treadle.plan.errors import Problem
from treadle.plan.model import AgentSpec
from treadle.plan.usage import Usage
from treadle.process.output import last_lines
from treadle.process.pool import Pool

MAX_PROMPT: int | None = 10_000_000
SANDBOXED = True
RETRIED = True
REPORTS: tuple[str, ...] = ("tokens", "cost")

_MODES = {"read-only": "dontAsk", "workspace-write": "acceptEdits", "danger-full-access": "bypassPermissions"}
_CODES = {
    "authentication_failed": "provider_auth_claim",
    "billing_error": "quota",
    "model_not_found": "unknown_model",
}
_NO_SANDBOX = "or, in a throwaway machine, use --sandbox danger-full-access"


async def check(spec: AgentSpec, root: Path, pool: Pool) -> Readiness:
    wanted = {"--model": spec.model, "--effort": spec.effort, "--input-format": spec.images}
    needs = [
        "stream-json",
        "--permission-mode",
        "--resume",
        "--settings",
        *(f for f, v in wanted.items() if v),
    ]
    install = "npm install -g @anthropic-ai/claude-code"
    found = Readiness(await probe.lacks(spec.program or "claude", ["--help"], needs, install, pool))
    if spec.sandbox == "danger-full-access":
        if os.geteuid() == 0 and not os.environ.get("IS_SANDBOX"):
            cause = "claude refuses to run as root without its sandbox"
            found.problems.append(Problem(cause, "in a throwaway machine, set IS_SANDBOX=1"))
    elif sys.platform == "linux" and not found.problems:
        found.problems += await _sandbox_problems(pool)
    if spec.profile:
        found.warnings.append(Problem("claude has no profiles, so 'profile' is not used"))
    return found


async def _sandbox_problems(pool: Pool) -> list[Problem]:
    if missing := [name for name in ("bwrap", "socat") if not shutil.which(name)]:
        hint = f"install the packages bubblewrap and socat, {_NO_SANDBOX}"
        return [Problem(f"claude's sandbox cannot start without {' and '.join(missing)}", hint)]
    works, output = await probe.try_out(["bwrap", "--ro-bind", "/", "/", "--unshare-net", "true"], pool)
    hint = f"allow bubblewrap to make user namespaces, {_NO_SANDBOX}"
    return [] if works else [Problem(f"claude's sandbox cannot start: {last_lines(output, 3)}", hint)]


def _argv(request: Request) -> list[str]:
    spec = request.spec
    argv = [spec.program or "claude", "-p", "--output-format", "stream-json", "--verbose"]
    argv += ["--permission-mode", _MODES[spec.sandbox]]
    if spec.sandbox != "danger-full-access":
        sandbox: Json = {"enabled": True, "autoAllowBashIfSandboxed": True}
        sandbox |= {"allowUnsandboxedCommands": False, "failIfUnavailable": True}
        if spec.network:
            sandbox["network"] = {"allowedDomains": ["*"]}
        if spec.sandbox == "read-only":
            sandbox["filesystem"] = {"denyWrite": [str(root) for root in request.repos.values()]}
            argv += ["--disallowedTools", "Edit,Write,NotebookEdit"]
        argv += ["--settings", json.dumps({"sandbox": sandbox})]
    options = {
        "--model": spec.model,
        "--effort": spec.effort,
        "--resume": request.conversation,
        "--allowedTools": "WebSearch,WebFetch" if spec.web_search else None,
        "--input-format": "stream-json" if spec.images else None,
    }
    for flag, value in [*options.items(), *(("--add-dir", str(folder)) for folder in request.writable)]:
        argv += [flag, value] if value else []
    return argv


def _stdin(request: Request) -> str:
    text = request.prompt
    if text.lstrip().startswith("/"):  # which would run as a slash command
        text = f"Your task:\n\n{text}"
    if not request.spec.images:
        return text
    content: list[Json] = [{"type": "text", "text": text}]
    for image in request.spec.images:
        data = base64.b64encode(image.read_bytes()).decode()
        source = {"type": "base64", "media_type": mimetypes.guess_type(image)[0], "data": data}
        content.insert(-1, {"type": "image", "source": source})
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"


async def run(request: Request, emit: Emit) -> Reply:
    code = ""
    resets: float | None = None
    messages: dict[str, Usage] = {}  # so that a turn that is cut short still counts
    violations: list[str] = []

    def read(event: Json) -> Reply | None:
        nonlocal code, resets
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
                    emit(Activity(block.get("text") or _action(block.get("name"), block.get("input"))))
                if message.get("usage") and message.get("id") not in messages:
                    messages[message.get("id")] = _usage(message["usage"])
                    emit(Spent(_sum(messages)))
            case {"type": "user", "message": {"content": [{"content": str(text)}]}} if (
                "<sandbox_violations>" in text
            ):
                violations.extend(line for line in text.splitlines() if line.startswith("deny "))
            case {"type": "result"}:
                _report_usage(event, request.totals, emit)
                refused = (
                    _action(d["tool_name"], d["tool_input"]) for d in event.get("permission_denials") or ()
                )
                denied = tuple(dict.fromkeys([*refused, *violations]))
                if event.get("is_error"):
                    return Reply(
                        "" if code else event.get("result") or "", _error(event, code, resets), denied
                    )
                return Reply(event.get("result") or "", None, denied)
        return None

    return await converse(_argv(request), _stdin(request), request, emit, read)


def _action(tool: str | None, arguments: Json | None) -> str:
    arguments = arguments or {}
    if "command" in arguments:
        return f"$ {arguments['command']}"
    subject = next(
        (arguments[key] for key in ("file_path", "pattern", "url", "query") if key in arguments), ""
    )
    return f"{tool or ''} {subject}".strip()


def _usage(used: Json) -> Usage:
    cached = used.get("cache_read_input_tokens") or 0
    fresh = (used.get("input_tokens") or 0) + (used.get("cache_creation_input_tokens") or 0)
    thinking = (used.get("output_tokens_details") or {}).get("thinking_tokens")
    return Usage(fresh + cached, cached, used.get("output_tokens"), thinking)


def _sum(messages: dict[str, Usage]) -> Usage:
    total = Usage()
    for usage in messages.values():
        total = total.plus(usage)
    return total


def _report_usage(result: Json, before: Usage, emit: Emit) -> None:
    """Tokens are for this turn, but the cost is for the whole conversation."""
    usage = _usage(result["usage"]) if result.get("usage") else Usage()
    total, earlier = result.get("total_cost_usd"), before.cost_usd or 0
    if total is not None:
        # If a turn did work and the total has not grown, the count has started again.
        counted_on = total > earlier or (total == earlier and result.get("is_error"))
        usage = usage._replace(cost_usd=total - earlier if counted_on else total)
    emit(Spent(usage, Usage(cost_usd=total)))


def _error(result: Json, code: str, resets: float | None) -> AgentError:
    text = "; ".join(result.get("errors") or ()) or result.get("result") or "claude failed without saying why"
    if str(result.get("terminal_reason")).startswith("aborted"):
        return failures.error("user_cancelled", "claude was interrupted")
    if result.get("subtype") in ("error_max_turns", "error_max_budget_usd"):
        return failures.error("limit_reached", text)
    if "[auto_mode_unchecked]" in text:
        return failures.error("approval_denied", text)
    if code == "rate_limit" and resets:
        return failures.error("usage_limit", text, resets)
    return failures.error(_CODES.get(code) or failures.kind_of(text), text)


def tidy(cwd: Path, root: Path) -> None:
    """The sandbox mounts over empty read-only dot files, and leaves them behind when it is killed."""
    for folder in {cwd, root}:
        for path in [*folder.glob(".*"), *folder.glob(".claude/*"), common_dir(root) / "config.lock"]:
            with suppress(OSError):
                status = path.lstat()
                if status.st_size == 0 and status.st_mode == stat.S_IFREG | 0o444:
                    path.unlink()
        for empty in (".claude/.cc-writes", ".claude"):
            with suppress(OSError):
                (folder / empty).rmdir()
