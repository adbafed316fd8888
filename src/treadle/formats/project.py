"""A project's settings, and the fields that they give a step of any format."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from treadle.formats import verify
from treadle.formats.files import Document, Files
from treadle.formats.settings import Config, Flags, StepDefaults
from treadle.plan.clauses import Clause, RepoClean
from treadle.plan.digest import digest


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

    def protected(self, keys: StepDefaults) -> tuple[str, ...]:
        """A step adds to the project's list, and lifts it only with an empty one."""
        return tuple(dict.fromkeys((*self.config.protect, *keys.protect))) if keys.protect else ()

    def step_fields(
        self,
        document: Document,
        keys: StepDefaults,
        own: tuple[Clause, ...],
        *,
        subject: str,
        repos: tuple[str, ...],
        names: Mapping[str, str],
    ) -> dict[str, Any]:
        flags, reader, front = self.flags, document.reader, document.front
        commits = not flags.no_commit and not _owns_commits(own + self.checks)
        applies = self.name in repos and (commits or flags.verify or _owns_commits(self.checks))
        project_checks = self.checks if applies else ()
        checks = own + project_checks
        if keys.must_fail_first and not checks and not self.config.must_fail_first:
            line = front.line_of("must_fail_first") if front else 0
            reader.problem(line, "'must_fail_first' needs a check that can fail", "add 'verify'")
        recovery = keys.recovery
        if flags.recovery_attempts is not None:
            recovery = replace(recovery, recovery_attempts=flags.recovery_attempts)
        control = keys.agent_control.resolved(names) if keys.agent_control else None
        verifies = flags.remaining and not flags.only if flags.verify_first is None else flags.verify_first
        return {
            "fingerprint": digest(f"{document.front_text.strip()}\0{document.body.strip()}".encode()),
            "body": document.body,
            "repos": repos,
            "script": keys.simulate,
            "timeout": keys.timeout or None,
            "idle_timeout": keys.idle_timeout,
            "check_timeout": keys.check_timeout,
            "checks": tuple(check for at, check in enumerate(checks) if check not in checks[:at]),
            "project_checks": project_checks,
            "project_repo": self.name,
            "check_retries": keys.check_retries,
            "check_inputs": self.config.check_inputs,
            # As a project's default, it is about a step's own checks: the project's have just passed.
            "must_fail_first": keys.must_fail_first and bool(own if self.config.must_fail_first else checks),
            "verify_first": "repair" if flags.repair else "skip" if verifies else None,
            "approve": keys.approve,
            "review": keys.review,
            "escalate": keys.escalate,
            "allow_empty": keys.allow_empty is not False,
            "control": control,
            "overridable": control is None,
            "commit": (keys.commit or subject) if commits else None,
            **keys.execution.habits(recovery, own, reader, front.line_of("verify") if front else 0),
        }


def _owns_commits(checks: tuple[Clause, ...]) -> bool:
    return any(isinstance(check, RepoClean) for check in checks)
