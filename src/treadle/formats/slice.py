"""One slice: a Markdown file, with or without front matter, that becomes a step."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from treadle import agents
from treadle.checks import scope
from treadle.formats import verify
from treadle.formats.files import Document, read_yaml
from treadle.formats.front_matter import ExpectedPaths, FrontMatter
from treadle.formats.models import of_agent
from treadle.formats.names import Name
from treadle.formats.project import Project
from treadle.formats.roles import Role, Roles
from treadle.formats.schema import Invalid, Reader
from treadle.plan.clauses import Command
from treadle.plan.model import AgentSpec, ModelNeeds, Scope, Step

_COMMIT_TYPES = {"implement": "feat", "test": "test", "verify": "chore", "review": "chore"}
_MODEL_KEYS = ("engine", "agent", "role", "escalate", "review")
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Slice(NamedTuple):
    name: Name
    document: Document
    keys: FrontMatter
    role: Role | None

    @property
    def id(self) -> str:
        return self.keys.id or " ".join(self.name.path.stem.split())

    def line(self, *keys: str) -> int:
        return self.document.front.line_of(*keys) if self.document.front else 0

    def problem(self, key: str, cause: str, hint: str | None = None) -> None:
        self.document.reader.problem(self.line(key), cause, hint)


class Slicer:
    """Makes steps from slices, with one project's settings."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.files, self.root, self.config, self.flags = (
            project.files,
            project.root,
            project.config,
            project.flags,
        )
        self._roles = Roles(self.files, self.root)
        self._defaults = FrontMatter(**project.defaults)
        self._agent = self.config.agent or AgentSpec(agents.default_name())

    def read(self, name: Name) -> Slice | None:
        """`None` where the file cannot be read at all, which has been reported."""
        try:
            return self.slice(name, self.files.document(name.path))
        except Invalid:
            return None

    def slice(self, name: Name, document: Document) -> Slice:
        reader = document.reader
        keys = reader.over(self._defaults, document.front, "the front matter")
        if keys.protect:
            keys = replace(keys, protect=self.project.protected(keys))
        if keys.expected_paths is None and "expected_paths" in document.body:
            keys = replace(keys, expected_paths=_expected_in_body(document))
        line = document.front.line_of("role") if document.front else 0
        found = Slice(name, document, keys, self._roles.get(keys.role, reader, line) if keys.role else None)
        self._check(found)
        return found

    def step(self, one: Slice, *, context: tuple[str, ...] = ()) -> Step:
        """The step as a single work order. A folder's habits are added by its loader."""
        keys, project, title = one.keys, self.project, _title(one)
        checks, needs = verify.resolve(keys.verify, project.names), _model_needs(one)
        if self.flags.run_validation:
            checks += tuple(Command(run=line) for line in keys.validation)
        shared = project.step_fields(
            one.document,
            keys,
            checks,
            subject=_subject(one, title),
            repos=(project.name,),
            names=project.names,
        )
        if keys.escalate is not self.config.escalate:
            shared["escalate"] = of_agent(keys.escalate, keys.engine.name or self.config.agent)
        return Step(
            id=one.id,
            title=title,
            source=one.name.path,
            preamble=tuple(part for part in (keys.semantics(), *context) if part),
            needs=(keys.depends_on or ()) if self.flags.parallel_worktrees else keys.depends_on,
            labels=keys.labels,
            role=keys.role,
            cwd=keys.working_directory,
            env=keys.env,
            agent=replace(self._agent_for(keys, one.role, needs), images=_images(one)),
            model_needs=needs,
            priority=keys.priority,
            scope=_scope(one),
            report="gate" if keys.gate_outcome else "optional",
            **shared,
        )

    def usual_agent(self) -> AgentSpec:
        """That of a step with no keys of its own."""
        return self._agent_for(self._defaults, None, ModelNeeds())

    def _check(self, one: Slice) -> None:
        keys, document = one.keys, one.document
        if not document.body.strip():
            document.reader.problem(
                document.body_line, "the body is blank", "write the task below the front matter"
            )
        if keys.type and one.name.type not in (None, keys.type):
            one.problem("type", f"'type' is {keys.type}, but the file's name says {one.name.type}")
        if keys.depends_on and len(set(keys.depends_on)) < len(keys.depends_on):
            one.problem("depends_on", "'depends_on' names a step twice")
        for pattern in sorted(set(keys.allowed_paths) & set(keys.forbidden_paths)):
            one.problem("forbidden_paths", f"{pattern!r} is both allowed and forbidden")
        if expected := keys.expected_paths:
            for path in [*scope.forbidden(_scope(one), expected), *scope.strays(_scope(one), expected)]:
                one.problem(
                    "expected_paths", f"the expected path {path!r} is outside what the step may change"
                )
        if self.flags.parallel_worktrees and not one.name.specification:
            _check_lane_keys(one)
        if keys.working_directory != ".":
            folder = (self.root / keys.working_directory).resolve()
            if not folder.is_relative_to(self.root) or os.path.isfile(folder):
                one.problem("working_directory", "'working_directory' must be a folder inside the repository")
        front, prompt = len(document.front_text.encode()), len(document.body)
        if front >= 2048 and (size := prompt + len(keys.semantics())) <= 256 and front >= 8 * size:
            cause = f"the front matter is {front} bytes, but the agent is sent only {size}"
            document.reader.warn(one.line(), cause, "instructions belong in the body")

    def _agent_for(self, keys: FrontMatter, role: Role | None, needs: ModelNeeds) -> AgentSpec:
        engine, flags = keys.engine, self.flags
        planned = engine.name or self._agent
        chosen = flags.agent or planned
        # A model, an effort or a profile is for the agent that it was written for.
        models = [flags.model, flags.agent and flags.agent.model]
        its_own = chosen.name == planned.name or not (engine.name or self.config.agent)
        if its_own:
            models += [engine.model, engine.name and engine.name.model, role.runtime.model if role else None]
        # The config's model is only a default, and gives way to a step that asks for a cost or a capability.
        if not needs.asks and (chosen.name == self._agent.name or not self.config.agent):
            models += [self.config.model, self._agent.model]
        return AgentSpec(
            chosen.name,
            program=chosen.program or self.project.program(chosen.name),
            instance=chosen.instance,
            model=next((model for model in models if model), None) if chosen.name != "cmd" else None,
            effort=flags.effort or (engine.effort if its_own else None) or keys.effort,
            profile=engine.profile if its_own else None,
            sandbox=flags.sandbox or engine.sandbox or keys.sandbox,
            approval=engine.approval or keys.approval,
            network=keys.network if flags.network is None else flags.network,
            web_search=keys.web_search if engine.web_search is None else engine.web_search,
        )


def _model_needs(one: Slice) -> ModelNeeds:
    engine, role, front = one.keys.engine, (one.role or Role()).runtime, one.document.front
    return ModelNeeds(
        engine.max_cost or role.max_cost,
        role.capabilities if engine.capabilities is None else engine.capabilities,
        next((one.line(key) for key in _MODEL_KEYS if front and front.get(key)), 0),
    )


def _check_lane_keys(one: Slice) -> None:
    keys = one.keys
    given = {"lane": keys.lane, "priority": keys.priority, "allowed_paths": keys.allowed_paths}
    given["context_mode: fresh"] = "yes" if keys.context_mode == "fresh" else None
    if lacking := [key for key, value in given.items() if not value]:
        one.problem(
            "id", f"--parallel-worktrees needs {', '.join(lacking)} here", "or use -j N, which does not"
        )
    if keys.gate_outcome:
        one.problem("gate_outcome", "a capability gate cannot run with --parallel-worktrees")


def _scope(one: Slice) -> Scope:
    lists = (one.keys.allowed_paths, one.role.allowed_paths if one.role else ())
    forbidden = one.keys.forbidden_paths + one.keys.protect
    return Scope(tuple(patterns for patterns in lists if patterns), forbidden, own=one.keys.allowed_paths)


def _images(one: Slice) -> tuple[Path, ...]:
    names = one.keys.images if one.keys.engine.images is None else one.keys.engine.images
    paths = tuple(one.name.path.parent / os.path.expanduser(name) for name in names)
    for name, path in zip(names, paths, strict=True):
        if not os.path.isfile(path):
            one.problem(
                "images", f"the image {name!r} does not exist", "its path starts at this file's folder"
            )
        elif path.suffix.lower() not in _IMAGES:
            one.problem(
                "images", f"{name!r} is not an image that agents take", f"use one of {', '.join(_IMAGES)}"
            )
    return paths


def _title(one: Slice) -> str:
    heading = re.search(r"(?m)^# +(.*\S)", one.document.body[:4096].partition("```")[0])
    return " ".join((heading[1] if heading else re.sub(r"[-_]+", " ", one.name.words)).split()) or one.id


def _subject(one: Slice, title: str) -> str:
    if not re.match(r"[a-z]+(\(.+\))?!?: ", title):
        kind = _COMMIT_TYPES[one.keys.type or one.name.type or "implement"]
        title = f"{kind}: {title[0].lower() + title[1:] if title.split()[0][1:].islower() else title}"
    return (title if len(title) <= 72 else title[:73].rpartition(" ")[0]).rstrip(".")


def _expected_in_body(document: Document) -> tuple[str, ...] | None:
    for block in re.finditer(r"(?ms)^```ya?ml[ \t]*\n(.*?)^```", document.body):
        line = document.body_line + document.body.count("\n", 0, block.start(1))
        with suppress(Invalid):  # any other block is the author's example, and need not parse
            node = read_yaml(Reader(None, [], []), block[1], line, aliases=True)
            if node and (paths := node.get("expected_paths")):
                found: tuple[str, ...] = document.reader.read(paths, ExpectedPaths, "'expected_paths'")
                return found
    return None
