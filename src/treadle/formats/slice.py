"""One slice: a Markdown file, with or without front matter, that becomes a step."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from treadle import agents
from treadle.checks import scope
from treadle.formats import verify
from treadle.formats.files import Document, read_yaml
from treadle.formats.front_matter import ExpectedPaths, FrontMatter
from treadle.formats.models import of_agent
from treadle.formats.names import Name, StepType
from treadle.formats.project import Project
from treadle.formats.schema import Invalid, Reader
from treadle.plan.agent import AgentSpec, ModelNeeds
from treadle.plan.clauses import Command
from treadle.plan.model import Scope, Step

if TYPE_CHECKING:  # most plans have none
    from treadle.formats.roles import Role, Roles

_COMMIT_TYPES = {"implement": "feat", "test": "test", "verify": "chore", "review": "chore"}
_MODEL_KEYS = ("engine", "agent", "role", "escalate", "review")
#: A slice with none of these has the usual agent.
_AGENT_KEYS = frozenset((*_MODEL_KEYS, "effort", "sandbox", "approval", "network", "web_search", "images"))
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Slice(Struct, frozen=True):
    id: str
    type: StepType
    name: Name
    document: Document
    keys: FrontMatter
    role: "Role | None"
    scope: Scope


class Slicer:
    """Makes steps from slices, with one project's settings."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._defaults = FrontMatter(**project.defaults)
        self._agent = project.config.agent or project.flags.agent or AgentSpec(agents.default_name())
        self._usual_agent = self._agent_for(self._defaults, None, ModelNeeds())

    def slice(self, name: Name, document: Document) -> Slice:
        keys = document.reader.over(self._defaults, document.front, "the front matter")
        if keys.protect:
            keys = replace(keys, protect=self.project.protected(keys))
        if keys.expected_paths is None and "expected_paths" in document.body:
            keys = replace(keys, expected_paths=_expected_in_body(document))
        role = self._roles.get(keys.role, document.reader, document.line("role")) if keys.role else None
        allowed = tuple(filter(None, (keys.allowed_paths, role.allowed_paths if role else ())))
        bounds = Scope(allowed, keys.forbidden_paths + keys.protect, keys.allowed_paths)
        id, kind = keys.id or " ".join(name.stem.split()), keys.type or name.type or "implement"
        found = Slice(id, kind, name, document, keys, role, bounds)
        self._check(found)
        return found

    def step(self, one: Slice, context: tuple[str, ...] = ()) -> Step:
        """The step as a single work order. A folder's habits are added by its loader."""
        keys, document, project = one.keys, one.document, self.project
        checks = verify.resolve(keys.verify, project.names)
        if project.flags.run_validation:
            checks += tuple(Command(run=line) for line in keys.validation)
        agent, needs, escalate = self._usual_agent, ModelNeeds(), keys.escalate
        if not _AGENT_KEYS.isdisjoint(document.given):
            needs = _model_needs(one)
            agent = replace(self._agent_for(keys, one.role, needs), images=_images(one))
        if escalate is not project.config.escalate:
            escalate = of_agent(escalate, keys.engine.name or project.config.agent)
        title = _title(one)
        step = project.step(document, keys, checks, one.id, one.name.path, agent, title, _subject(one, title))
        return replace(
            step,
            preamble=tuple(filter(None, (keys.semantics(), *context))),
            needs=(keys.depends_on or ()) if project.flags.parallel_worktrees else keys.depends_on,
            labels=keys.labels,
            role=keys.role,
            cwd=keys.working_directory,
            env=keys.env,
            model_needs=needs,
            escalate=escalate,
            priority=keys.priority,
            scope=one.scope,
            report="gate" if keys.gate_outcome else "optional",
        )

    def usual_agent(self) -> AgentSpec:
        """That of a step with no keys of its own."""
        return self._usual_agent

    @cached_property
    def _roles(self) -> "Roles":
        from treadle.formats.roles import Roles

        return Roles(self.project.files, self.project.root)

    def _check(self, one: Slice) -> None:
        keys, document, root = one.keys, one.document, self.project.root
        document.require_body()
        if keys.type and one.name.type not in (None, keys.type):
            document.problem("type", f"'type' is {keys.type}, but the file's name says {one.name.type}")
        if keys.depends_on and len(set(keys.depends_on)) < len(keys.depends_on):
            document.problem("depends_on", "'depends_on' names a step twice")
        for pattern in keys.forbidden_paths and sorted({*keys.allowed_paths} & {*keys.forbidden_paths}):
            document.problem("forbidden_paths", f"{pattern!r} is both allowed and forbidden")
        if expected := keys.expected_paths:
            for path in [*scope.forbidden(one.scope, expected), *scope.strays(one.scope, expected)]:
                cause = f"the expected path {path!r} is outside what the step may change"
                document.problem("expected_paths", cause)
        if self.project.flags.parallel_worktrees and not one.name.specification:
            _check_lane_keys(one)
        if keys.working_directory != ".":
            folder = (root / keys.working_directory).resolve()
            if not folder.is_relative_to(root) or os.path.isfile(folder):
                cause = "'working_directory' must be a folder inside the repository"
                document.problem("working_directory", cause)
        front, prompt = len(document.front_text.encode()), len(document.body)
        if front >= 2048 and (size := prompt + len(keys.semantics())) <= 256 and front >= 8 * size:
            cause = f"the front matter is {front} bytes, but the agent is sent only {size}"
            document.reader.warn(document.line(), cause, "instructions belong in the body")

    def _agent_for(self, keys: FrontMatter, role: "Role | None", needs: ModelNeeds) -> AgentSpec:
        engine, flags, config = keys.engine, self.project.flags, self.project.config
        planned = engine.name or self._agent
        chosen = flags.agent or planned
        # A model, an effort or a profile is for the agent that it was written for.
        models = [flags.model, flags.agent and flags.agent.model]
        its_own = chosen.name == planned.name or not (engine.name or config.agent)
        if its_own:
            models += [engine.model, engine.name and engine.name.model, role.runtime.model if role else None]
        # The config's model is only a default, and gives way to a step that asks for a cost or a capability.
        if not needs.asks and (chosen.name == self._agent.name or not config.agent):
            models += [config.model, self._agent.model]
        spec = replace(
            chosen,
            model=next(filter(None, models), None) if chosen.name != "cmd" else None,
            effort=(engine.effort if its_own else None) or keys.effort,
            profile=engine.profile if its_own else None,
            sandbox=engine.sandbox or keys.sandbox,
            approval=engine.approval or keys.approval,
            network=keys.network,
            web_search=keys.web_search if engine.web_search is None else engine.web_search,
        )
        return self.project.flagged(spec)


def _model_needs(one: Slice) -> ModelNeeds:
    engine, given, role = one.keys.engine, one.document.given, one.role.runtime if one.role else ModelNeeds()
    return ModelNeeds(
        engine.max_cost or role.max_cost,
        role.capabilities if engine.capabilities is None else engine.capabilities,
        next((given[key].line for key in _MODEL_KEYS if key in given), 0),
    )


def _check_lane_keys(one: Slice) -> None:
    keys = one.keys
    given = {"lane": keys.lane, "priority": keys.priority, "allowed_paths": keys.allowed_paths}
    given["context_mode: fresh"] = "yes" if keys.context_mode == "fresh" else None
    if lacking := [key for key, value in given.items() if not value]:
        cause = f"--parallel-worktrees needs {', '.join(lacking)} here"
        one.document.problem("id", cause, "or use -j N, which does not")
    if keys.gate_outcome:
        one.document.problem("gate_outcome", "a capability gate cannot run with --parallel-worktrees")


def _images(one: Slice) -> tuple[Path, ...]:
    names = one.keys.images if one.keys.engine.images is None else one.keys.engine.images
    paths = tuple(one.name.path.parent / os.path.expanduser(name) for name in names)
    for name, path in zip(names, paths, strict=True):
        if not os.path.isfile(path):
            hint = "its path starts at this file's folder"
            one.document.problem("images", f"the image {name!r} does not exist", hint)
        elif path.suffix.lower() not in _IMAGES:
            hint = f"use one of {', '.join(_IMAGES)}"
            one.document.problem("images", f"{name!r} is not an image that agents take", hint)
    return paths


def _title(one: Slice) -> str:
    words = one.document.heading or one.name.words.replace("-", " ").replace("_", " ")
    return " ".join(words.split()) or one.id


def _subject(one: Slice, title: str) -> str:
    if ": " not in title or not re.match(r"[a-z]+(\(.+\))?!?: ", title):
        kind = _COMMIT_TYPES[one.type]
        title = f"{kind}: {title[0].lower() + title[1:] if title.split()[0][1:].islower() else title}"
    return (title if len(title) <= 72 else title[:73].rpartition(" ")[0]).rstrip(".")


def _expected_in_body(document: Document) -> tuple[str, ...] | None:
    for block in re.finditer(r"(?ms)^```ya?ml[ \t]*\n(.*?)^```", document.body):
        line = document.body_line + document.body.count("\n", 0, block.start(1))
        with suppress(Invalid):  # any other block is the author's example, and need not parse
            node = read_yaml(Reader(None, [], []), block[1], line)
            if node and (paths := node.get("expected_paths")):
                found: tuple[str, ...] = document.reader.read(paths, ExpectedPaths, "'expected_paths'")
                return found
    return None
