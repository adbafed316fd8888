"""The keys of a packet's manifest, profiles and prompts. treadle's own step keys work in them too."""

import re
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from msgspec import Struct

from treadle.formats.schema import Custom, From, Reader
from treadle.formats.settings import DetailKeys, StepDefaults
from treadle.formats.values import Pattern
from treadle.formats.verify import Verify
from treadle.plan.agent import Sandbox
from treadle.plan.errors import suggest
from treadle.plan.nodes import Node

WEEK = 7 * 86400.0
#: Prompt Runner takes these, and does nothing with them.
INERT_KEYS = ("references", "required_reading", "context_files")

_MODES: dict[Sandbox, str] = {
    "workspace-write": "default auto full_auto accept_edits delegate dont_ask auto_edit",
    "read-only": "plan",
    "danger-full-access": "bypass yolo bypass_permissions dangerously_skip_permissions dangerously_allow_all",
}


def permission_mode(text: str) -> Sandbox:
    word = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", text).lower()
    for sandbox, words in _MODES.items():
        if word in words.split():
            return sandbox
    raise ValueError(f"unknown mode {text!r}", suggest(word, " ".join(_MODES.values()).split()))


def prompt_id(text: str) -> str:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError(f"{text!r} is not a prompt's id", "an id is a number, like 07")
    return text.lstrip("0").zfill(2)


def _milliseconds(reader: Reader, node: Node, name: str) -> float:
    text = node.value if isinstance(node.value, str) else ""
    if re.fullmatch(r"[0-9]{1,15}", text) and int(text):
        return min(int(text) / 1000, WEEK)
    if node.value not in (None, "unbounded", "infinity", "infinite"):
        reader.warn(node.line, f"{name} is not a number of milliseconds, so the limit is 7 days")
    return WEEK


class Option(NamedTuple):
    """An entry in a provider's options. Whether it is valid depends on the provider, which is known later."""

    reader: Reader
    node: Node

    def read(self, kind: Any, name: str) -> Any:
        return self.reader.read(self.node, kind, repr(name))


PromptId = Annotated[str, From(str, prompt_id)]
_PermissionMode = Annotated[Sandbox, From(str, permission_mode)]
_Option = Annotated[Option, Custom(lambda reader, node, _: Option(reader, node))]
Options = dict[str, _Option]


class Shared(StepDefaults, frozen=True, kw_only=True):
    """What a profile, the manifest and a prompt may all set."""

    tolerant: ClassVar = True

    provider: _Option | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    permission_mode: _PermissionMode | None = None
    system_prompt: str | None = None
    append_system_prompt: str | None = None
    allowed_tools: tuple[str, ...] = ()
    max_turns: int | None = None
    timeout: Annotated[float, Custom(_milliseconds)] | None = None
    cli_confirmation: Literal["off", "warn", "require"] = "warn"
    sdk_opts: Options = {}
    adapter_opts: Options = {}
    claude_opts: Options = {}
    codex_opts: Options = {}
    codex_thread_opts: Options = {}
    amp_opts: Options = {}
    cursor_opts: Options = {}
    antigravity_opts: Options = {}


class Repo(Struct, frozen=True):
    tolerant: ClassVar = True
    short: ClassVar = "path"
    name: str | None = None
    path: str | None = None
    default: bool = False


class Manifest(DetailKeys, frozen=True, kw_only=True):
    """The manifest's own keys, beside the shared ones."""

    tolerant: ClassVar = True
    name: str | None = None
    prompt_dir: str = "prompts"
    profile: str | None = None
    prompt_template: str | None = None
    repos: dict[str, Repo] | tuple[Repo, ...] = ()
    phases: dict[str, str] = {}


class PromptKeys(Shared, frozen=True, kw_only=True):
    aliases: ClassVar[dict[str, str]] = {"num": "id"}

    id: PromptId | None = None
    phase: int = 1
    sp: int = 1
    name: str | None = None
    targets: tuple[str, ...] = ()
    depends_on: tuple[PromptId, ...] | None = None
    verify: Verify = ()
    validation: tuple[str, ...] = ()
    allowed_paths: tuple[Pattern, ...] = ()
    forbidden_paths: tuple[Pattern, ...] = ()
