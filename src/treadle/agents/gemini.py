"""Google's Gemini CLI, through `gemini --output-format stream-json`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from treadle.agents import failures
from treadle.agents.base import Activity, Emit, Reply, Request, Spent, Started
from treadle.agents.jsonl import Json, action, as_task, command, converse, tool_result
from treadle.agents.speech import Speech
from treadle.agents.traits import USUAL, Traits
from treadle.plan.agent import AgentSpec
from treadle.plan.usage import Usage

TRAITS = Traits(
    can=USUAL | {"web_search", "tokens"},
    honours=frozenset({"model", "network"}),
    max_prompt=8_000_000,  # it would cut off the rest
    program="gemini",
    install="npm install -g @google/gemini-cli",
    needs="stream-json --approval-mode --skip-trust --admin-policy --allowed-tools --resume",
    login="gemini",
)

#: Not `plan` for read-only: with nobody to ask, Gemini may leave that mode and carry out its plan.
_MODES = {"read-only": "default", "workspace-write": "auto_edit", "danger-full-access": "yolo"}
_REFUSALS = ("tool_not_registered", "policy_violation", "path_not_in_workspace")


def _policy(spec: AgentSpec) -> str:
    """It only takes tools away, so the user's own rules still hold."""
    allowed = {
        "google_web_search": spec.web_search,
        "web_fetch": spec.web_search or spec.network or spec.sandbox == "danger-full-access",
        **dict.fromkeys(["write_file", "replace", "run_shell_command"], spec.sandbox != "read-only"),
    }
    rule = '[[rule]]\ntoolName = {}\ndecision = "deny"\npriority = 999\n'
    return "".join(rule.format(json.dumps(tool)) for tool, yes in allowed.items() if not yes)


def _argv(request: Request, scratch: Path) -> list[str]:
    spec, policy, folders = request.spec, scratch / "treadle.toml", list(request.writable)
    policy.write_text(_policy(spec))
    for number, folder in enumerate(request.writable):
        if "," in str(folder):  # where Gemini would split the path
            folders[number] = scratch / str(number)
            folders[number].symlink_to(folder)
    options = {
        "--output-format": "stream-json",
        "--skip-trust": True,
        "--approval-mode": _MODES[spec.sandbox],
        "--allowed-tools": spec.sandbox == "workspace-write" and "run_shell_command",
        "--admin-policy": policy,
        "--model": spec.model,
        "--resume": request.conversation,
        "--include-directories": tuple(folders),
    }
    return command(request, TRAITS, options)


async def run(request: Request, emit: Emit) -> Reply:
    speech = Speech(emit)
    calls, denied = dict[object, str](), list[str]()

    def read(event: Json) -> Reply | None:
        match event:
            case {"type": "init", "session_id": str(session), "model": str(model)}:
                emit(Started(session, None if model.startswith("auto") else model))
            case {"type": "message", "role": "assistant", "content": str(text)}:
                speech.add(text)
            case {"type": "tool_use", "tool_name": str(tool)}:
                speech.pause()
                calls[event.get("tool_id")] = call = action(tool, event.get("parameters"))
                emit(Activity(call, "tool"))
            case {"type": "tool_result", "status": "success"}:
                emit(tool_result(event.get("output")))
            case {"type": "tool_result", "error": {"message": str(text)} as error}:
                emit(tool_result(text, failed=True))
                denied.extend([calls[event.get("tool_id")]] if error.get("type") in _REFUSALS else [])
            case {"type": "error", "message": str(text)}:
                request.log.note(text)
            case {"type": "result", "status": status}:
                _report_usage(event.get("stats") or {}, emit)
                if status == "success":
                    return Reply(speech.pause(), None, tuple(denied))
                text = (event.get("error") or {}).get("message") or "gemini failed without saying why"
                kind = failures.kind_of(text)
                # Its quotas are by the minute or the day, so they pass.
                problem = failures.error("usage_limit" if kind == "quota" else kind, text)
                return Reply(speech.pause(), problem, tuple(denied))
        return None

    with TemporaryDirectory() as folder:
        return await converse(_argv(request, Path(folder)), as_task(request.prompt), request, emit, read)


def _report_usage(stats: Json, emit: Emit) -> None:
    if stats.get("total_tokens"):
        # Thinking is paid for as output, and is counted only in the total.
        output = stats["total_tokens"] - stats["input_tokens"]
        emit(Spent(Usage(stats["input_tokens"], stats.get("cached"), output)))
        models = stats.get("models") or {}  # a small one may have routed the prompt
        emit(Started(model=max(models, key=lambda name: models[name]["total_tokens"], default=None)))
