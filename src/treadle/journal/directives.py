"""The files through which an agent controls its step. They are all that it may write in the state folder.

The runner grants each call a token. A request is taken only with that token, and only once.
"""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from treadle.plan.errors import TreadleError
from treadle.process.files import replace_file

ACTIONS = ("continue", "repeat", "finish", "blocked")
SCHEMA = "prompt_runner.agent_control/request/v1"
_PREFIX = "PROMPT_RUNNER_"
_MAX_BYTES = 1 << 16

Json = dict[str, Any]


class BadDirective(TreadleError):
    pass


class Grant:
    """The runner's side."""

    def __init__(self, folder: Path, run: str, step: str, iteration: int) -> None:
        self.folder = folder
        self._claims = {
            "token": os.urandom(16).hex(),
            "run_id": run,
            "prompt_id": step,
            "iteration": iteration,
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "request.json").unlink(missing_ok=True)
        replace_file(folder / "grant.json", json.dumps(self._claims).encode())

    @property
    def env(self) -> dict[str, str]:
        values = {
            "AGENT_CONTROL_FILE": self.folder / "request.json",
            "AGENT_PROGRESS_FILE": self.folder / "progress.json",
            "AGENT_CONTROL_TOKEN": self._claims["token"],
            "RUN_ID": self._claims["run_id"],
            "PROMPT_ID": self._claims["prompt_id"],
            "PROMPT_ITERATION": self._claims["iteration"],
        }
        return {_PREFIX + name: str(value) for name, value in values.items()}

    def close(self) -> tuple[str, str] | None:
        """End the grant, and return the action and the reason that were requested under it."""
        (self.folder / "grant.json").unlink(missing_ok=True)
        if not os.path.lexists(self.folder / "request.json"):
            return None
        request = _read(self.folder / "request.json")
        if any(request.get(key) != value for key, value in self._claims.items()):
            raise BadDirective("invalid_request: the agent's control file is not for this iteration")
        action, reason = request.get("action"), str(request.get("reason") or "")
        _check(action, reason)
        return str(action), reason


def request(env: Mapping[str, str], action: str, reason: str | None) -> Json:
    """The agent's side. The first directive wins."""
    _check(action, reason)
    path, claims = _claims(env)
    body = {"schema": SCHEMA, **claims, "action": action, "reason": reason, "requested_at": _now()}
    new = path.with_suffix(f".{os.getpid()}")
    new.write_text(json.dumps(body))
    try:
        os.link(new, path)
    except FileExistsError:
        raise BadDirective("this iteration has had its directive already") from None
    finally:
        new.unlink()
    return {"state": "accepted", **{key: value for key, value in body.items() if key != "token"}}


def report_progress(env: Mapping[str, str], cursor: str, unit: str | None, summary: str) -> Json:
    path, claims = _claims(env)
    del claims["token"]
    body = {**claims, "cursor": cursor, "unit": unit, "summary": summary, "updated_at": _now()}
    replace_file(path.with_name("progress.json"), json.dumps(body).encode())
    return {"state": "accepted", **body}


def progress(folder: Path, iteration: int) -> Json | None:
    found = _read(folder / "progress.json")
    keys = ("run_id", "prompt_id", "iteration", "cursor", "unit", "summary", "updated_at")
    if not found:
        return None
    return {**{key: found.get(key) for key in keys}, "stale": found.get("iteration") != iteration}


def _check(action: object, reason: str | None) -> None:
    if action not in ACTIONS:
        raise BadDirective(f"invalid_request: {action!r} is not one of {', '.join(ACTIONS)}")
    if action in ("finish", "blocked") and not (reason or "").strip():
        raise BadDirective(f"invalid_request: {action} needs --reason")


def _claims(env: Mapping[str, str]) -> tuple[Path, Json]:
    path, token = (env.get(f"{_PREFIX}AGENT_CONTROL_{name}") for name in ("FILE", "TOKEN"))
    if not path or not token:
        raise BadDirective("this command is for an agent, during a step that has 'agent_control'")
    claims = _read(Path(path).with_name("grant.json"))
    if claims.get("token") != token:
        raise BadDirective("the token is wrong, or is that of an earlier iteration")
    return Path(path), claims


def _read(path: Path) -> Json:
    """Empty, unless it is a small regular file that holds an object."""
    with suppress(OSError, ValueError, RecursionError):
        if (
            path.is_file()
            and path.stat().st_size < _MAX_BYTES
            and isinstance(found := json.loads(path.read_bytes()), dict)
        ):
            return found
    return {}


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
