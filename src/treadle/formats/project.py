"""A project's settings, and what they give a plan and its steps in any format."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from treadle.formats import verify
from treadle.formats.files import Document, Files
from treadle.formats.settings import Config, Flags, StepDefaults
from treadle.plan.agent import AgentSpec
from treadle.plan.clauses import Clause, RepoClean
from treadle.plan.detail import Detail
from treadle.plan.digest import digest
from treadle.plan.model import Budget, Plan, Step
from treadle.plan.naming import plan_key

#: Our configuration, and that of the tools whose files we run.
_PROTECTED = (".treadle/**", ".promptgrinder/**", ".ai/config.yaml", ".ai/workers.yaml", ".gremlins/**")
_PARALLEL_WORKTREES = 8


class Project:
    def __init__(self, files: Files, root: Path, name: str, config: Config, flags: Flags) -> None:
        """`name` is what the Plan calls the repository at `root`."""
        self.files, self.root, self.name, self.config, self.flags = files, root, name, config, flags
        self.names = {root.name: name, name: name, ".": name, "packet": "packet"}
        self.checks = verify.resolve(flags.verify or config.verify, self.names)
        self.defaults = {key: getattr(config, key) for key in StepDefaults.__struct_fields__}

    def program(self, agent: str) -> str | None:
        program = self.config.programs.get(agent)
        return str(self.root / os.path.expanduser(program)) if program and "/" in program else program

    def flagged(self, spec: AgentSpec) -> AgentSpec:
        """With its program, and with what the flags say of any agent."""
        flags = self.flags
        return replace(
            spec,
            program=spec.program or self.program(spec.name),
            effort=flags.effort or spec.effort,
            sandbox=flags.sandbox or spec.sandbox,
            network=spec.network if flags.network is None else flags.network,
        )

    def protected(self, keys: StepDefaults) -> tuple[str, ...]:
        """A step adds to the project's list, and lifts it only with an empty one."""
        return tuple(dict.fromkeys((*self.config.protect, *keys.protect))) if keys.protect else ()

    def step(
        self,
        document: Document,
        keys: StepDefaults,
        own: tuple[Clause, ...],
        id: str,
        source: Path,
        agent: AgentSpec,
        title: str,
        subject: str = "",
        names: Mapping[str, str] | None = None,
        repos: tuple[str, ...] = (),
    ) -> Step:
        """With no format's habits. `own` are its own checks. `names` and `repos` default to the project's."""
        names, repos = names or self.names, repos or (self.name,)
        flags, config = self.flags, self.config
        commits = not flags.no_commit and RepoClean not in map(type, own + self.checks)
        applies = self.name in repos and (commits or flags.verify or RepoClean in map(type, self.checks))
        project_checks = self.checks if applies else ()
        checks = own + project_checks
        if len(checks) > 1:
            checks = tuple([check for at, check in enumerate(checks) if check not in checks[:at]])
        if keys.must_fail_first and not checks and not config.must_fail_first:
            document.problem(
                "must_fail_first", "'must_fail_first' needs a check that can fail", "add 'verify'"
            )
        recovery = keys.recovery
        if flags.recovery_attempts is not None:
            recovery = replace(recovery, recovery_attempts=flags.recovery_attempts)
        control = keys.agent_control.resolved(names) if keys.agent_control else None
        verifies = flags.remaining and not flags.only if flags.verify_first is None else flags.verify_first
        step = Step(
            id=id,
            title=title,
            source=source,
            fingerprint=digest(f"{document.front_text.strip()}\0{document.body.strip()}".encode()),
            body=document.body,
            repos=repos,
            agent=agent,
            escalate=keys.escalate,
            review=keys.review,
            script=keys.simulate,
            timeout=keys.timeout or None,
            idle_timeout=keys.idle_timeout,
            check_timeout=keys.check_timeout,
            checks=checks,
            project_checks=project_checks,
            project_repo=self.name,
            check_retries=keys.check_retries,
            check_inputs=config.check_inputs,
            # As a project's default, it is about a step's own checks: the project's have just passed.
            must_fail_first=keys.must_fail_first and bool(own if config.must_fail_first else checks),
            verify_first="repair" if flags.repair else "skip" if verifies else None,
            overridable=control is None,
            control=control,
            approve=keys.approve,
            report="none",
            allow_empty=keys.allow_empty is not False,
            recovery=recovery,
            commit=(keys.commit or subject) if commits else None,
        )
        return keys.execution.applied(step, own, document)

    def plan(self, paths: Sequence[Path], steps: Sequence[Step]) -> Plan:
        """With no format's habits."""
        flags, config = self.flags, self.config
        return Plan(
            paths=plan_key(paths, self.root),
            folder=self.root if not paths else paths[0] if paths[0].is_dir() else paths[0].parent,
            repos={self.name: self.root},
            steps=tuple(steps),
            may_be_complete=not flags.only,
            detail=flags.over(Detail()),
            protected=_PROTECTED,
            keep_going=flags.keep_going,
            require_clean=flags.require_clean_git,
            rollback=flags.rollback_on_failure,
            allow_red=flags.allow_red,
            budget=Budget(*(getattr(flags, key) or getattr(config, key) for key in Budget.__struct_fields__)),
            notify=config.notify,
            jobs=flags.jobs or config.jobs or (_PARALLEL_WORKTREES if flags.parallel_worktrees else 1),
            check_jobs=config.check_jobs,
            cluster=flags.cluster,
            remote=flags.remote,
            worktree=flags.worktree or flags.parallel_worktrees,
            fast_forward=flags.parallel_worktrees,
            furnishing=config.furnishing,
        )
