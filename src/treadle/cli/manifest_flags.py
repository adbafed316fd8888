"""The flags that set a manifest's keys, for `packet new` and `profile new`."""

from argparse import BooleanOptionalAction, Namespace
from typing import Any

from treadle.cli.parser import Parser

#: Each flag, its type, and the manifest's key that it sets.
_KEYS: dict[str, tuple[type, str]] = {
    "--provider": (str, "provider"),
    "--model": (str, "model"),
    "--reasoning": (str, "reasoning_effort"),
    "--permission": (str, "permission_mode"),
    "--prompt-template": (str, "prompt_template"),
    "--cli-confirmation": (str, "cli_confirmation"),
    "--resume-attempts": (int, "recovery.resume_attempts"),
    "--retry-attempts": (int, "recovery.retry.max_attempts"),
    "--retry-base-delay-ms": (int, "recovery.retry.base_delay_ms"),
    "--retry-max-delay-ms": (int, "recovery.retry.max_delay_ms"),
    "--retry-jitter": (bool, "recovery.retry.jitter"),
    "--auto-repair": (bool, "recovery.repair.enabled"),
    "--repair-attempts": (int, "recovery.repair.max_attempts"),
}


def add_key_flags(parser: Parser) -> None:
    for flag, (kind, key) in _KEYS.items():
        if kind is bool:
            parser.option(flag, f"sets {key}", dest=key, action=BooleanOptionalAction)
        else:
            parser.option(f"{flag} VALUE", f"sets {key}", dest=key, type=kind)


def given_keys(args: Namespace) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for _, key in _KEYS.values():
        if (value := getattr(args, key)) is not None:
            *parents, last = key.split(".")
            nest = keys
            for parent in parents:
                nest = nest.setdefault(parent, {})
            nest[last] = value
    return keys
