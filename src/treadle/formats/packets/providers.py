"""From a packet's provider and its options to an agent."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from treadle.agents import TAKE_A_COMMAND
from treadle.agents.argv import flags as as_flags
from treadle.formats.packets.keys import Option, Shared
from treadle.formats.project import Project
from treadle.formats.schema import Invalid
from treadle.formats.settings import Agent, agent_spec
from treadle.formats.values import Environment
from treadle.plan.agent import AgentSpec, Sandbox
from treadle.plan.errors import suggest

#: The options that treadle passes on, with their types.
_COMMON: dict[str, Any] = {"model": str, "cli_path": str, "env": Environment, "args": tuple[str, ...]}
_SHAPING = {"output_schema": Any, "completion_only": bool, "system_prompt": str, "reasoning_effort": str}
_OWN: dict[str, dict[str, Any]] = {
    "claude": _SHAPING
    | {"append_system_prompt": str, "max_turns": int, "anthropic_base_url": str, "anthropic_auth_token": str},
    "codex": _SHAPING
    | {"additional_directories": tuple[str, ...], "model_provider": str, "oss_provider": str},
    "amp": {"mode": str, "permissions": Any, "mcp_config": Any, "tools": tuple[str, ...]},
    "cursor": {
        "mode": Literal["agent", "ask", "plan"],
        "sandbox": str,
        "approve_mcps": bool,
        "plugin_dirs": tuple[str, ...],
        "headers": dict[str, str] | tuple[str, ...],
    },
    "antigravity": {
        "sandbox": bool,
        "dangerously_skip_permissions": bool,
        "conversation": str,
        "continue": bool,
        "add_dirs": tuple[str, ...],
        "print_timeout": str,
        "log_file": str,
    },
}
#: Options that ask for what is so anyway, and options of Prompt Runner's own libraries, which get a warning.
_NEEDLESS = {"allow_unknown_model", "debug", "skip_git_repo_check", "include_thinking"}
_UNUSED = {
    "claude": {"provider_backend", "external_model_overrides"},
    "codex": {"provider_backend", "app_server", "host_tools", "dynamic_tools", "reviewed_approval"},
}
_AMP_SETTINGS = {"permissions": "amp.permissions", "tools": "amp.tools.enable"}
#: In a worktree of Cursor's own, treadle would neither see the work nor check it.
_WORKTREE = {"worktree", "worktree_base", "skip_worktree_setup"}


def agent_for(keys: Shared, project: Project, folder: Path) -> tuple[AgentSpec, dict[str, str]]:
    """The agent, and what it adds to the environment."""
    flags = project.flags
    planned = _planned(keys, project)
    chosen = flags.agent or planned
    its_own = chosen.name == planned.name or not (keys.provider or keys.model)
    options = _options(keys, chosen.name)
    models = [flags.model, chosen.model if flags.agent else None, options.get("model")]
    models += [keys.model, planned.model if chosen.name == planned.name else None] if its_own else []
    if chosen.name == "amp":  # its mode is its model, and a name like `amp-1` only chooses the provider
        models = [*models[:2], options.get("mode"), *models[2:]]
        models = [model for model in models if "amp" not in (model or "")]
    model = next(filter(None, models), "haiku" if chosen.name == "claude" else None)
    effort = options.get("reasoning_effort") or (keys.reasoning_effort if chosen.name == "codex" else None)
    variables = {"ANTHROPIC_BASE_URL": "anthropic_base_url", "ANTHROPIC_AUTH_TOKEN": "anthropic_auth_token"}
    settings = {name: options[key] for key, name in _AMP_SETTINGS.items() if key in options}
    folders = options.get("additional_directories") or options.get("add_dirs", ())
    program = options.get("cli_path")
    spec = replace(
        chosen,
        program=chosen.program or (_path(folder, program) if program and "/" in program else program),
        model=model if chosen.name != "cmd" else None,
        effort=effort or keys.effort,
        sandbox=_sandbox(keys, options),
        approval=keys.approval,
        network=keys.network,
        system_prompt=options.get("system_prompt", keys.system_prompt),
        append_system_prompt=options.get("append_system_prompt", keys.append_system_prompt),
        max_turns=options.get("max_turns", keys.max_turns),
        allowed_tools=keys.allowed_tools,
        output_schema=json.dumps(options["output_schema"]) if options.get("output_schema") else None,
        args=(*_args(options, folder), *options.get("args", ())),
        settings=json.dumps(settings) if settings else None,
        writable=tuple(Path(_path(folder, path)) for path in folders),
        confirm=(flags.cli_confirmation or keys.cli_confirmation) if chosen.name == "codex" else "off",
    )
    env = options.get("env", {}) | {name: options[key] for name, key in variables.items() if key in options}
    return project.flagged(spec), env


def _sandbox(keys: Shared, options: dict[str, Any]) -> Sandbox:
    if options.get("completion_only") or options.get("mode") in ("ask", "plan"):
        return "read-only"
    if options.get("dangerously_skip_permissions") and keys.permission_mode != "read-only":
        return "danger-full-access"
    return keys.permission_mode or keys.sandbox


def _args(options: dict[str, Any], folder: Path) -> list[str]:
    """The options that are just flags. No two providers have the same one, but for `sandbox`."""
    servers, headers = options.get("mcp_config"), options.get("headers", ())
    if isinstance(servers, str) and not servers.lstrip().startswith("{"):
        servers = _path(folder, servers)
    given = {
        "-c": "model_provider" in options and f"model_provider={json.dumps(options['model_provider'])}",
        "--oss": "oss_provider" in options,
        "--local-provider": options.get("oss_provider"),
        "--mcp-config": servers and (servers if isinstance(servers, str) else json.dumps(servers)),
        "--sandbox": {True: True, "true": "enabled", "enabled": "enabled"}.get(options.get("sandbox", "")),
        "--approve-mcps": options.get("approve_mcps"),
        "--plugin-dir": tuple(_path(folder, path) for path in options.get("plugin_dirs", ())),
        "--header": tuple(map(": ".join, headers.items())) if isinstance(headers, dict) else headers,
        "--conversation": options.get("conversation"),
        "--continue": options.get("continue"),
        "--print-timeout": options.get("print_timeout"),
        "--log-file": "log_file" in options and _path(folder, options["log_file"]),
    }
    return as_flags(given)


def _planned(keys: Shared, project: Project) -> AgentSpec:
    flags = project.flags
    if keys.provider and keys.provider.node.value:
        with suppress(ValueError):
            return agent_spec(str(keys.provider.node.value))
        with suppress(Invalid):  # a provider that cannot run is no problem where the flag replaces it
            return AgentSpec("other") if flags.agent else keys.provider.read(Agent, "provider")
    model = flags.model or keys.model
    if not model and (usual := project.config.usual_agent):
        return usual
    return AgentSpec("codex" if "gpt" in (model or "") else "amp" if "amp" in (model or "") else "claude")


def _options(keys: Shared, provider: str) -> dict[str, Any]:
    if provider in (*TAKE_A_COMMAND, "simulated"):
        return {}
    given: dict[str, Option] = keys.sdk_opts | keys.adapter_opts | getattr(keys, f"{provider}_opts", {})
    given |= keys.codex_thread_opts if provider == "codex" else {}
    kinds = _COMMON | _OWN.get(provider, {})
    found: dict[str, Any] = {}
    for key, option in given.items():
        if key in kinds:
            with suppress(Invalid):
                found |= {} if option.node.value is None else {key: option.read(kinds[key], key)}
        elif provider == "cursor" and key in _WORKTREE:
            option.reader.warn(option.node.line, f"the option {key!r} is not used", "use --worktree")
        elif key in _UNUSED.get(provider, ()) or key.startswith(("ollama", "transport_headless_timeout_ms")):
            option.reader.warn(
                option.node.line, f"the option {key!r} is not used", "pass the CLI's own flags in 'args'"
            )
        elif key not in _NEEDLESS:
            option.reader.problem(option.node.line, f"{provider} has no option {key!r}", suggest(key, kinds))
    if found.get("sandbox") in (False, "false", "disabled") and _sandbox(keys, found) != "danger-full-access":
        reader, node = given["sandbox"]
        reader.warn(node.line, "the sandbox stays on", "to do without it, set 'permission_mode: bypass'")
    return found


def _path(folder: Path, path: str) -> str:
    return str((folder / os.path.expanduser(path)).resolve())
