"""OpenAI's Codex CLI, through `codex exec --json`."""

import json
import os
import re
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from msgspec.structs import replace

from treadle.agents import codex_record, failures, placeholders, probe
from treadle.agents.base import Activity, Emit, Readiness, Reply, Request, Spent, Stalled, Started
from treadle.agents.jsonl import Json, command, converse, tool_result
from treadle.agents.traits import USUAL, Traits
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem
from treadle.plan.usage import Usage
from treadle.process.output import last_lines
from treadle.process.pool import Pool

TRAITS = Traits(
    can=USUAL | {"sandbox", "approval", "images", "output_schema", "web_search", "tokens"},
    honours=frozenset({"model", "effort", "profile", "network", "system_prompt"}),
    max_prompt=1_048_576,
    program="codex",
    install="npm install -g @openai/codex",
    needs="--json --sandbox --cd --add-dir --config resume",
    subcommand=("exec",),
    needs_for=lambda spec: {"--model": spec.model, "--profile": spec.profile, "--image": spec.images},
    login_check=("login", "status"),
    login="codex login",
)

#: Each is for the whole thread.
_COUNTS = ("input_tokens", "cached_input_tokens", "output_tokens", "reasoning_output_tokens")


async def check(spec: AgentSpec, root: Path, pool: Pool, found: Readiness) -> None:
    if not found.problems and spec.sandbox != "danger-full-access":
        found.problems += await _sandbox_problems(probe.program_of(spec, TRAITS, pool), root, pool)
    for image in spec.images:
        if "," in str(image):  # it would go on without the image
            found.problems.append(Problem(f"codex splits an image's path at its comma: {image}", "rename it"))
    if spec.network and spec.sandbox == "read-only":
        found.warnings.append(Problem("codex's read-only sandbox has no network, so 'network' is not used"))
    if spec.approval != "never":
        cause = f"nobody can answer codex's requests, so 'approval: {spec.approval}' refuses them all"
        found.warnings.append(Problem(cause))


async def _sandbox_problems(program: str, root: Path, pool: Pool) -> list[Problem]:
    """A sandbox that cannot start fails every command without an event, and Codex still exits 0."""
    _, usage = await probe.ask(program, ["sandbox", "--help"], pool)
    if "sandbox [OPTIONS] [COMMAND]..." not in usage:
        return []  # this version has no way to try it
    trial = ["sandbox", "-c", "sandbox_mode=read-only", "--", "true"]
    works, output = await probe.ask(program, trial, pool, root, depends=probe.surroundings())
    hint = f"install bubblewrap and allow it user namespaces, {failures.NO_SANDBOX}"
    return [] if works else [Problem(f"codex's sandbox cannot start: {last_lines(output, 3)}", hint)]


def _argv(request: Request) -> list[str]:
    spec = request.spec
    settings = {
        # Codex no longer has `untrusted`.
        "approval_policy": "on-request" if spec.approval == "untrusted" else spec.approval,
        "allow_login_shell": False,  # a login profile may reset PATH, and lose the virtualenv
        "model_reasoning_effort": spec.effort,
        "developer_instructions": spec.system_prompt,
        "sandbox_workspace_write.network_access": spec.network,
        "web_search": "live" if spec.web_search else "disabled",  # left out, it searches a cache
    }
    schema = spec.output_schema and request.log.beside(".schema").path
    if schema:
        schema.write_text(spec.output_schema or "")
    # These come before `resume`, every time: a resumed thread is otherwise read-only, and in its old folder.
    options = {
        "--json": True,
        "--sandbox": spec.sandbox,
        "--cd": request.cwd,
        "--skip-git-repo-check": True,  # an advisor is given an empty folder
        "-c": tuple(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in settings.items() if v is not None),
        "--model": spec.model,
        "--profile": spec.profile,
        "--add-dir": request.writable if spec.sandbox == "workspace-write" else (),
        "--output-schema": schema,
    }
    thread = ["resume", request.conversation] if request.conversation else []
    images = (f"--image={image}" for image in spec.images)
    return [*command(request, TRAITS, options, "exec"), *thread, *images, "-"]


async def run(request: Request, emit: Emit) -> Reply:
    thread = message = ""

    def read(event: Json) -> Reply | None:
        nonlocal thread, message
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                emit(Started(thread))
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                message = text if text.strip() else message
                emit(Activity(text))
            case {"type": "item.started", "item": {"type": "command_execution", "command": line}}:
                emit(Activity("$ " + re.sub(r"(?s)^\S*sh -l?c (['\"]?)(.*)\1$", r"\2", line), "tool"))
            case {"type": "item.completed", "item": {"type": "command_execution"} as item}:
                emit(tool_result(item["aggregated_output"], item["exit_code"]))
            case {"type": "item.completed", "item": {"type": "reasoning", "text": str(text)}}:
                emit(Activity(text, "thinking"))
            case {"type": "item.started", "item": {"type": "file_change", "changes": changes}}:
                paths = (os.path.relpath(change["path"], request.cwd) for change in changes)
                emit(Activity(f"edit {', '.join(paths)}", "tool"))
            case {"type": "error", "message": str(text)}:
                request.log.note(text)
                if "waiting for network" in text:  # which it does without end
                    emit(Stalled("the service is unreachable"))
            case {"type": "turn.completed"}:
                if used := event.get("usage"):
                    totals, before = Usage(*map(used.get, _COUNTS)), request.totals
                    has_grown = (totals.tokens or 0) > (before.tokens or 0)
                    counted_on = has_grown and thread == request.conversation
                    emit(Spent(totals.minus(before) if counted_on else totals, totals))
                return Reply(message)
            case {"type": "turn.failed", "error": {"message": str(text)}}:
                return Reply(message, failures.told(text, until=_reset_time(text)))
        return None

    reply = await converse(_argv(request), request.prompt, request, emit, read)
    model, denied = codex_record.last_turn(thread, request.environ)
    emit(Started(model=model))
    return replace(reply, denied=denied)


def _reset_time(message: str) -> float | None:
    """Codex gives local time, to the minute, with a date only if it is not today."""
    found = re.search(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)
    if found:
        day = f"{found[1]} {found[2]}" if found[1] else date.today().strftime("%b %d %Y")
        with suppress(ValueError):
            return datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").timestamp()
    return None


def tidy(cwd: Path, root: Path) -> None:
    """Later turns warn about these, and an empty `.git` makes a subfolder look like a repository."""
    for folder in placeholders.places(cwd, root):
        placeholders.remove_folders(folder, ".codex", ".agents", ".aws", ".git")
