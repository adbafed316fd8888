"""Amp, through `amp --execute --stream-json`, whose events are Claude's. Its mode stands for the model."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from treadle.agents import claude
from treadle.agents.base import Emit, Reply, Request
from treadle.agents.jsonl import Json, command
from treadle.agents.traits import USUAL, Traits
from treadle.process.pool import CannotStart

TRAITS = Traits(
    can=USUAL | {"tokens"},
    program="amp",
    install="npm install -g @ampcode/cli",
    needs="--execute --stream-json --settings-file --no-archive-after-execute",
    login="amp login",
    tried=False,
)

_BY_MODE: dict[str, Json] = {
    "read-only": {"amp.tools.enable": ["Read", "Grep", "glob", "finder"]},
    "danger-full-access": {"amp.dangerouslyAllowAll": True},
}


def _users_settings(request: Request) -> Json:
    """A settings file of ours replaces the user's, whose rules must still hold."""
    env = request.environ
    folder = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config", "amp")
    named = [Path(env["AMP_SETTINGS_FILE"])] if env.get("AMP_SETTINGS_FILE") else []
    for path in filter(Path.exists, named or [folder / "settings.json", folder / "settings.jsonc"]):
        try:
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=Json)
        except (OSError, ValueError) as error:
            raise CannotStart(f"cannot add to amp's settings: {path} must be plain JSON ({error})") from None
    return {}


async def run(request: Request, emit: Emit) -> Reply:
    spec = request.spec
    added = json.loads(spec.settings or "{}") | _BY_MODE.get(spec.sandbox, {})
    with TemporaryDirectory() as folder:
        settings = Path(folder, "settings.json")
        if added:
            settings.write_text(json.dumps(_users_settings(request) | added))
        options = {
            "--stream-json": True,
            "--no-archive-after-execute": not request.conversation,
            "--no-ide": True,  # or the editor's open file joins the prompt
            "--mode": spec.model,
            "--settings-file": added and settings,
        }
        thread = ["threads", "continue", request.conversation] if request.conversation else []
        argv = [*command(request, TRAITS, options, *thread), "--execute"]
        return await claude.follow(argv, request.prompt, request, emit)
