"""PromptGrinder's config files and variables."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Struct

from treadle.formats.files import Files
from treadle.formats.schema import Custom, From, Reader, keys_of
from treadle.formats.values import Duration
from treadle.plan.agent import Approval, Sandbox
from treadle.plan.errors import suggest
from treadle.plan.nodes import Node

_PREFIX = "PROMPTGRINDER_"
_NOT_KEYS = ("HOME", "PLAIN", "HEADLESS")
_CONCURRENCY = "SCHEDULER_RUNTIME_CONCURRENCY_"


def recovery_attempts(count: int) -> int:
    if count > 3:
        raise ValueError("it can be 0 to 3")
    return count


_RecoveryAttempts = Annotated[int, From(int, recovery_attempts)]


def _with_line(reader: Reader, node: Node, name: str) -> Node | None:
    return node if node.value is not None and reader.read(node, str, name) else None


#: Which agents exist is checked when this is read as our own `agent` key, so it keeps its line.
_AgentName = Annotated[Node | None, Custom(_with_line)]


class _Codex(Struct, frozen=True):
    sandbox: Sandbox | None = None
    approval: Approval | None = None
    executable: str | None = None


class _Engine(Struct, frozen=True):
    short: ClassVar = "default"
    default: _AgentName = None
    codex: _Codex = _Codex()


class _Terminal(Struct, frozen=True):
    adapter: Literal["terminal", "iterm", "headless"] = "headless"
    mode: Literal["normal", "dry-run"] = "normal"
    close_on_finish: bool = True
    close_on_failure: bool = False


class _Worker(Struct, frozen=True):
    heartbeat_interval: Duration | None = None
    timeout: Duration | None = None


class _Run(Struct, frozen=True):
    engine: _AgentName = None


class RunFolder(_Run, frozen=True):
    repo: str | None = None
    template: Literal["codex"] = "codex"
    recovery_attempts: _RecoveryAttempts | None = None
    resume: bool = False
    fresh: bool = False
    restart: bool = False
    no_resume: bool = False
    checkpoint: bool = False
    commit_each: bool = False
    require_clean_git: bool = False
    include_specification: bool | None = None
    detach: bool = False


class Scheduler(Struct, frozen=True):
    project_concurrency: int | None = None
    runtime_concurrency: dict[str, int] = {}
    lease_ttl: Duration | None = None


class Settings(Struct, frozen=True):
    engine: _Engine = _Engine()
    terminal: _Terminal = _Terminal()
    worker: _Worker = _Worker()
    run: _Run = _Run()
    run_folder: RunFolder = RunFolder()
    scheduler: Scheduler = Scheduler()
    runtime: dict[str, Any] = {}

    def as_ours(self, folder: bool) -> dict[str, object]:
        """What is set here, under the keys of our own config."""
        codex = self.engine.codex
        ours: dict[str, object] = {
            "agent": (self.run_folder if folder else self.run).engine or self.engine.default,
            "sandbox": codex.sandbox,
            "approval": codex.approval,
            "programs": {"codex": codex.executable} if codex.executable else None,
            "timeout": None if self.worker.timeout is None else f"{self.worker.timeout:f}s",
            "scheduler": {
                "project_concurrency": self.scheduler.project_concurrency,
                "runtime_concurrency": self.scheduler.runtime_concurrency,
            },
        }
        if folder:
            ours["include_specification"] = self.run_folder.include_specification
            ours["recovery"] = {"recovery_attempts": self.run_folder.recovery_attempts}
        return ours


def layers(files: Files, root: Path) -> list[list[tuple[Reader, Node | None]]]:
    home = Path(os.environ.get(f"{_PREFIX}HOME") or Path.home() / ".promptgrinder")
    paths = ([home / "templates/default.yaml", home / "config.yaml"], [root / ".ai/config.yaml"])
    return [
        *([(files.reader(path), files.yaml(path)) for path in level] for level in paths),
        _variables(files),
    ]


def levels(files: Files, root: Path) -> list[list[tuple[Reader, Settings]]]:
    """What each source sets, lowest first, at the user's level, the project's and the environment's."""
    return [
        [(reader, _read(reader, node)) for reader, node in level if node] for level in layers(files, root)
    ]


def _read(reader: Reader, node: Node) -> Settings:
    settings = reader.over(Settings(), node)
    if settings.terminal.mode == "dry-run":
        hint = "remove it, and use --dry-run to start nothing"
        reader.problem(node.line_of("terminal", "mode"), "'terminal.mode: dry-run' is not supported", hint)
    return settings


def merged(files: Files, root: Path) -> Settings:
    settings = Settings()
    for level in layers(files, root):
        for reader, node in level:
            settings = reader.over(settings, node)
    return settings


def _variables(files: Files) -> list[tuple[Reader, Node | None]]:
    found: list[tuple[Reader, Node | None]] = []
    for name in sorted(name for name in os.environ if name.startswith(_PREFIX)):
        reader, node = files.reader(name), Node(os.environ[name])
        if (way := _way(reader, name.removeprefix(_PREFIX))) and node.value:
            for key in reversed(way):
                node = Node({key: node})
            found.append((reader, node))
    return found


def _way(reader: Reader, name: str) -> Sequence[str]:
    """To the key that a variable sets, if it sets any."""
    if name.startswith(_CONCURRENCY):
        agent = name.removeprefix(_CONCURRENCY).lower()
        return ("scheduler", "runtime_concurrency", agent) if agent else ()
    if name.startswith("RUNTIME_"):
        agent, _, option = name.lower().removeprefix("runtime_").partition("_")
        way = option.replace("required_capabilities_", "required_capabilities.").split(".")
        return "runtime", agent, *filter(None, way)
    ways = {"_".join(way).upper(): way for way in leaves(Settings)} | {"ENGINE": ("engine",)}
    ways |= dict.fromkeys(_NOT_KEYS, ())
    if name not in ways:
        # Without the prefix that they share, which would make any two of them look alike.
        reader.problem(0, "unknown variable", suggest(name, ways).replace("mean '", f"mean '{_PREFIX}"))
    return ways.get(name, ())


def leaves(kind: type[Struct]) -> Iterator[tuple[str, ...]]:
    """The way to each key that holds a value, and no more keys."""
    for key, field in keys_of(kind).items():
        if isinstance(field, type) and issubclass(field, Struct):
            yield from ((key, *rest) for rest in leaves(field))
        else:
            yield (key,)
