"""Cursor's CLI, through `cursor-agent --print --output-format stream-json`."""

import json

from treadle.agents import failures
from treadle.agents.base import Activity, Emit, Reply, Request, Spent, Started
from treadle.agents.jsonl import Json, action, as_task, command, converse, tool_result
from treadle.agents.traits import USUAL, Traits
from treadle.plan.usage import Usage

TRAITS = Traits(
    can=USUAL | {"sandbox"},
    program="cursor-agent",
    elsewhere=("agent",),  # the same program, by a name that others may have too
    install="curl -fsS https://cursor.com/install | bash",
    needs="--print stream-json --trust --sandbox --mode --resume",
    login="cursor-agent login",
    own_network=True,
    tried=False,
)


def _argv(request: Request) -> list[str]:
    spec = request.spec
    full = spec.sandbox == "danger-full-access"
    options = {
        "--print": True,
        "--output-format": "stream-json",
        "--trust": True,
        "--sandbox": "disabled" if full else "enabled",
        "--force": full,  # without it, what would need approval is refused
        "--mode": spec.sandbox == "read-only" and "ask",
        "--model": spec.model,
        "--resume": request.conversation,
        "--add-dir": request.writable if spec.sandbox == "workspace-write" else (),
    }
    return command(request, TRAITS, options)


async def run(request: Request, emit: Emit) -> Reply:
    message, denied = "", list[str]()

    def read(event: Json) -> Reply | None:
        nonlocal message
        match event:
            case {"type": "system", "subtype": "init"}:
                emit(Started(event.get("session_id"), event.get("model")))
            case {"type": "assistant", "message": {"content": blocks}}:
                message = "".join(block.get("text") or "" for block in blocks)
                emit(Activity(message))
            case {"type": "tool_call", "subtype": stage, "tool_call": dict(calls)}:
                for tool in (key for key in calls if key.endswith("ToolCall")):
                    call = action(tool.removesuffix("ToolCall"), calls[tool].get("args"))
                    result = calls[tool].get("result") or {}
                    if stage == "started":
                        emit(Activity(call, "tool"))
                    else:
                        emit(tool_result(json.dumps(result), "success" not in result))
                        denied.extend([call] if "rejected" in result else [])
            case {"type": "result"}:
                if used := event.get("usage"):  # which its docs do not promise
                    cached = used.get("cacheReadTokens") or 0
                    fresh = (used.get("inputTokens") or 0) + (used.get("cacheWriteTokens") or 0)
                    emit(Spent(Usage(fresh + cached, cached, used.get("outputTokens"))))
                text = event.get("result") or ""  # every message of the turn, run together
                problem = failures.told(text) if event.get("is_error") else None
                return Reply(message or text, problem, tuple(denied))
        return None

    return await converse(_argv(request), as_task(request.prompt), request, emit, read)
