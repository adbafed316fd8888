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
from treadle.formats.files import Document, Files, read_yaml
from treadle.formats.front_matter import ExpectedPaths, FrontMatter
from treadle.formats.names import Name
from treadle.formats.roles import Role, Roles
from treadle.formats.schema import Invalid, Reader
from treadle.formats.settings import Config, Flags, StepDefaults
from treadle.plan.clauses import Clause, Command, RepoClean
from treadle.plan.digest import digest
from treadle.plan.model import AgentSpec, Scope, Step

_COMMIT_TYPES = {"implement": "feat", "test": "test", "verify": "chore", "review": "chore"}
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

    def __init__(self, files: Files, root: Path, config: Config, flags: Flags) -> None:
        self.files, self.root, self.config, self.flags = files, root, config, flags
        self._roles = Roles(files, root)
        self._defaults = FrontMatter(**{key: getattr(config, key) for key in StepDefaults.__struct_fields__})
        self._names = {root.name: root.name, ".": root.name, "packet": "packet"}
        self._project_checks = verify.resolve(flags.verify or config.verify, self._names)
        self._agent = config.agent or AgentSpec(agents.default_name())

    def read(self, name: Name) -> Slice | None:
        """`None` where the file cannot be read at all, which has been reported."""
        try:
            document = self.files.document(name.path)
        except Invalid:
            return None
        reader = document.reader
        keys = reader.over(self._defaults, document.front, "the front matter")
        if keys.protect:  # a step adds to the project's list, and lifts it only with an empty one
            keys = replace(keys, protect=tuple(dict.fromkeys((*self.config.protect, *keys.protect))))
        if keys.expected_paths is None and "expected_paths" in document.body:
            keys = replace(keys, expected_paths=_expected_in_body(document))
        line = document.front.line_of("role") if document.front else 0
        found = Slice(name, document, keys, self._roles.get(keys.role, reader, line) if keys.role else None)
        self._check(found)
        return found

    def step(self, one: Slice, *, context: tuple[str, ...] = ()) -> Step:
        """The step as a single work order. A folder's habits are added by its loader."""
        keys, body = one.keys, one.document.body
        checks = verify.resolve(keys.verify, self._names)
        if self.flags.run_validation:
            checks += tuple(Command(run=line) for line in keys.validation)
        commits = not self.flags.no_commit and not _owns_commits((*checks, *self._project_checks))
        applies = commits or self.flags.verify or _owns_commits(self._project_checks)
        project_checks = self._project_checks if applies else ()
        checks += project_checks
        if keys.must_fail_first and not checks and not self.config.must_fail_first:
            one.problem("must_fail_first", "'must_fail_first' needs a check that can fail", "add 'verify'")
        recovery = keys.recovery
        if self.flags.recovery_attempts is not None:
            recovery = replace(recovery, recovery_attempts=self.flags.recovery_attempts)
        title = _title(one)
        return Step(
            id=one.id,
            title=title,
            source=one.name.path,
            fingerprint=digest(f"{one.document.front_text.strip()}\0{body.strip()}".encode()),
            preamble=tuple(part for part in (keys.semantics(), *context) if part),
            body=body,
            needs=(keys.depends_on or ()) if self.flags.parallel_worktrees else keys.depends_on,
            labels=keys.labels,
            role=keys.role,
            repos=(self.root.name,),
            cwd=keys.working_directory,
            env=keys.env,
            agent=self._agent_for(one),
            script=keys.simulate,
            timeout=keys.timeout or None,
            idle_timeout=keys.idle_timeout,
            check_timeout=keys.check_timeout,
            checks=tuple(check for at, check in enumerate(checks) if check not in checks[:at]),
            project_checks=project_checks,
            check_retries=keys.check_retries,
            check_inputs=self.config.check_inputs,
            # As a project's default, it is about a step's own checks: the project's have just passed.
            must_fail_first=keys.must_fail_first
            and bool(keys.verify if self.config.must_fail_first else checks),
            approve=keys.approve,
            priority=keys.priority,
            scope=_scope(one),
            report="gate" if keys.gate_outcome else "optional",
            allow_empty=keys.allow_empty is not False,
            recovery=recovery,
            commit=(keys.commit or _subject(one, title)) if commits else None,
        )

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

    def _agent_for(self, one: Slice) -> AgentSpec:
        keys, engine, flags = one.keys, one.keys.engine, self.flags
        planned = engine.name or self._agent
        chosen = flags.agent or planned
        # A model, an effort or a profile is for the agent that it was written for.
        models = [flags.model, flags.agent and flags.agent.model]
        its_own = chosen.name == planned.name or not (engine.name or self.config.agent)
        if its_own:
            role_model = one.role.runtime.model if one.role else None
            models += [engine.model, engine.name and engine.name.model, role_model]
        if chosen.name == self._agent.name or not self.config.agent:
            models += [self.config.model, self._agent.model]
        return AgentSpec(
            chosen.name,
            program=chosen.program or self._program(chosen.name),
            model=next((model for model in models if model), None) if chosen.name != "cmd" else None,
            effort=flags.effort or (engine.effort if its_own else None) or keys.effort,
            profile=engine.profile if its_own else None,
            sandbox=flags.sandbox or engine.sandbox or keys.sandbox,
            approval=engine.approval or keys.approval,
            network=keys.network if flags.network is None else flags.network,
            web_search=keys.web_search if engine.web_search is None else engine.web_search,
            images=_images(one),
        )

    def _program(self, agent: str) -> str | None:
        program = self.config.programs.get(agent)
        return str(self.root / Path(program).expanduser()) if program and "/" in program else program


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


def _owns_commits(checks: tuple[Clause, ...]) -> bool:
    return any(isinstance(check, RepoClean) for check in checks)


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
