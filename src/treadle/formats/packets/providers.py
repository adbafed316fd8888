"""From a packet's provider and its options to an agent."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from treadle.formats.packets.keys import Option, Shared
from treadle.formats.project import Project
from treadle.formats.schema import Invalid
from treadle.formats.settings import Agent, agent_spec
from treadle.formats.values import Environment
from treadle.plan.errors import suggest
from treadle.plan.model import AgentSpec

#: The options that treadle passes on, with their types.
_COMMON: dict[str, Any] = {
    "model": str,
    "cli_path": str,
    "env": Environment,
    "args": tuple[str, ...],
    "output_schema": Any,
    "completion_only": bool,
    "system_prompt": str,
    "reasoning_effort": str,
}
_OWN: dict[str, dict[str, Any]] = {
    "claude": {
        "append_system_prompt": str,
        "max_turns": int,
        "anthropic_base_url": str,
        "anthropic_auth_token": str,
    },
    "codex": {"additional_directories": tuple[str, ...], "model_provider": str, "oss_provider": str},
}
#: Options that ask for what is so anyway, and options of Prompt Runner's own libraries, which get a warning.
_NEEDLESS = {"allow_unknown_model", "debug", "skip_git_repo_check", "include_thinking"}
_UNUSED = {
    "claude": {"transport_headless_timeout_ms", "provider_backend", "external_model_overrides"},
    "codex": {
        "transport_headless_timeout_ms",
        "provider_backend",
        "app_server",
        "host_tools",
        "dynamic_tools",
    }
    | {"reviewed_approval"},
}


def agent_for(keys: Shared, project: Project, folder: Path) -> tuple[AgentSpec, dict[str, str]]:
    """The agent, and what it adds to the environment."""
    flags = project.flags
    planned = _planned(keys, project)
    chosen = flags.agent or planned
    its_own = chosen.name == planned.name or not (keys.provider or keys.model)
    options = _options(keys, chosen.name)
    models = [flags.model, chosen.model if flags.agent else None, options.get("model")]
    models += [keys.model, planned.model if chosen.name == planned.name else None] if its_own else []
    model = next(filter(None, models), "haiku" if chosen.name == "claude" else None)
    effort = options.get("reasoning_effort") or (keys.reasoning_effort if chosen.name == "codex" else None)
    args = [*options.get("args", ())]
    args += (
        ["-c", f"model_provider={json.dumps(options['model_provider'])}"]
        if "model_provider" in options
        else []
    )
    args += ["--oss", "--local-provider", options["oss_provider"]] if "oss_provider" in options else []
    variables = {"ANTHROPIC_BASE_URL": "anthropic_base_url", "ANTHROPIC_AUTH_TOKEN": "anthropic_auth_token"}
    program = options.get("cli_path")
    spec = replace(
        chosen,
        program=chosen.program
        or (_path(folder, program) if program and "/" in program else program)
        or project.program(chosen.name),
        model=model if chosen.name != "cmd" else None,
        effort=flags.effort or effort or keys.effort,
        sandbox=flags.sandbox
        or ("read-only" if options.get("completion_only") else keys.permission_mode or keys.sandbox),
        approval=keys.approval,
        network=keys.network if flags.network is None else flags.network,
        system_prompt=options.get("system_prompt", keys.system_prompt),
        append_system_prompt=options.get("append_system_prompt", keys.append_system_prompt),
        max_turns=options.get("max_turns", keys.max_turns),
        allowed_tools=keys.allowed_tools,
        output_schema=json.dumps(options["output_schema"]) if options.get("output_schema") else None,
        args=tuple(args),
        writable=tuple(Path(_path(folder, path)) for path in options.get("additional_directories", ())),
        confirm=(flags.cli_confirmation or keys.cli_confirmation) if chosen.name == "codex" else "off",
    )
    return spec, {
        **options.get("env", {}),
        **{name: options[key] for name, key in variables.items() if key in options},
    }


def _planned(keys: Shared, project: Project) -> AgentSpec:
    flags = project.flags
    if keys.provider and keys.provider.node.value:
        with suppress(ValueError):
            return agent_spec(str(keys.provider.node.value))
        with suppress(Invalid):  # a provider that cannot run is no problem where the flag replaces it
            return AgentSpec("other") if flags.agent else keys.provider.read(Agent, "provider")
    model = flags.model or keys.model
    if not model and project.config.agent:
        return replace(project.config.agent, model=project.config.model or project.config.agent.model)
    return AgentSpec("codex" if "gpt" in (model or "") else "claude")


def _options(keys: Shared, provider: str) -> dict[str, Any]:
    if provider not in _OWN:
        return {}
    own = keys.claude_opts if provider == "claude" else keys.codex_opts | keys.codex_thread_opts
    given: dict[str, Option] = keys.sdk_opts | keys.adapter_opts | own
    kinds = _COMMON | _OWN[provider]
    found: dict[str, Any] = {}
    for key, option in given.items():
        if key in kinds:
            with suppress(Invalid):
                found |= {} if option.node.value is None else {key: option.read(kinds[key], key)}
        elif key in _UNUSED[provider] or key.startswith("ollama"):
            option.reader.warn(
                option.node.line, f"the option {key!r} is not used", "pass the CLI's own flags in 'args'"
            )
        elif key not in _NEEDLESS:
            option.reader.problem(option.node.line, f"{provider} has no option {key!r}", suggest(key, kinds))
    return found


def _path(folder: Path, path: str) -> str:
    return str((folder / os.path.expanduser(path)).resolve())
