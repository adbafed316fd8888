"""Google's Antigravity CLI, through `agy --input-format stream-json --output-format stream-json`."""

import json

from treadle.agents import failures
from treadle.agents.base import Activity, Emit, Reply, Request, Spent, Started
from treadle.agents.jsonl import Json, action, command, converse, tool_result
from treadle.agents.speech import Speech
from treadle.agents.traits import USUAL, Traits
from treadle.plan.usage import Usage

TRAITS = Traits(
    can=USUAL | {"sandbox", "tokens"},
    honours=frozenset({"model", "effort", "profile"}),
    program="agy",
    elsewhere=("~/.local/bin/agy",),
    install="curl -fsSL https://antigravity.google/cli/install.sh | bash",
    needs="-input-format -output-format -disable-slash-commands -print-timeout -sandbox",
    login="agy",
    own_network=True,
    tried=False,
)


def _argv(request: Request) -> list[str]:
    spec = request.spec
    full = spec.sandbox == "danger-full-access"
    options = {
        "--input-format": "stream-json",  # `--print` takes the prompt only as an argument
        "--output-format": "stream-json",
        "--disable-slash-commands": True,
        "--print-timeout": "168h",  # its own is 5 minutes, and the step has one
        "--sandbox": not full,
        "--dangerously-skip-permissions": full,
        "--mode": {"read-only": "plan", "workspace-write": "accept-edits"}.get(spec.sandbox),
        "--model": spec.model,
        "--effort": spec.effort,
        "--agent": spec.profile,
        "--conversation": request.conversation,
        "--add-dir": (request.cwd, *request.writable),
    }
    return command(request, TRAITS, options)


async def run(request: Request, emit: Emit) -> Reply:
    speech, spent = Speech(emit), Usage()

    def read(event: Json) -> Reply | None:
        nonlocal spent
        match event:
            case {"event": "init"}:
                emit(Started(event.get("conversation_id"), (event.get("init") or {}).get("model")))
            case {"event": "step_update", "step_update": {"step_type": "agent_response"} as step}:
                speech.add(step.get("text_delta") or "")
                if step.get("state") == "DONE" and step.get("usage"):
                    spent = spent.plus(_usage(step["usage"]))
                    emit(Spent(spent))
            case {"event": "step_update", "step_update": {"step_type": "tool"} as step}:
                speech.pause()
                tool = step.get("tool_info") or {}
                if step.get("state") == "ACTIVE":
                    emit(Activity(action(step.get("tool_name"), tool.get("parameters")), "tool"))
                else:
                    error = tool.get("error")
                    emit(tool_result(error["message"] if error else tool.get("output"), error))
            case {"event": "result", "result": result}:
                if result.get("usage") and spent.tokens is None:  # it may count earlier turns too
                    emit(Spent(_usage(result["usage"])))
                message, status = speech.pause() or result.get("response") or "", result.get("status")
                if status == "SUCCESS" and not result.get("error"):
                    return Reply(message)
                return Reply(message, failures.told(str(result.get("error") or f"agy ended as {status}")))
        return None

    prompt = json.dumps({"event": "user", "message": {"content": request.prompt}}) + "\n"
    return await converse(_argv(request), prompt, request, emit, read)


def _usage(used: Json) -> Usage:
    cached = used.get("cache_read_tokens") or 0
    return Usage(used["input_tokens"] + cached, cached, used["output_tokens"], used.get("thinking_tokens"))
