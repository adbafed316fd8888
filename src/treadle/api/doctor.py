"""Whether this machine is ready for a run, and the remedy for whatever is not. No model is called."""

import asyncio
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from treadle import __version__, agents
from treadle.agents import api, probe
from treadle.api import StrPath
from treadle.api.find import project_folder, repository
from treadle.api.settings import read_project
from treadle.api.waiting import wait_for
from treadle.formats.project import Project
from treadle.git import ready
from treadle.git.repo import Repo
from treadle.journal.database import connect
from treadle.journal.home import home
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.process.output import last_lines
from treadle.process.pool import Pool

TERMINALS = ("tmux", "terminal", "iterm", "headless")
_MAC_APPS = {"terminal": "Terminal", "iterm": "iTerm"}


class Check(NamedTuple):
    id: str
    #: What fails but is not `required` is a `warn`. What is not there, and need not be, is a `skip`.
    status: Literal["pass", "warn", "fail", "skip"]
    required: bool
    summary: str
    remediation: str | None = None


class Diagnosis(NamedTuple):
    ok: bool
    checks: list[Check]


def doctor(repo: StrPath | None = None, terminal: str | None = None, active: bool = False) -> Diagnosis:
    """`terminal` is one of `TERMINALS` that must work. With `active`, terminals are really started."""
    checks = wait_for(_examine(repo, terminal, active))
    return Diagnosis(all(check.status != "fail" for check in checks), checks)


async def _examine(repo: StrPath | None, terminal: str | None, active: bool) -> list[Check]:
    project = read_project(project_folder(repo))
    files = project.files
    sources = [str(files.reader(path).file) for path, content in files.sources.items() if content]
    chosen = project.config.agent or AgentSpec(agents.default_name())
    chosen = replace(chosen, model=chosen.model or project.config.model)
    specs = [chosen, *(AgentSpec(name) for name in agents.NAMES if name != chosen.name)]
    terminals = dict.fromkeys(["tmux", *(_MAC_APPS if sys.platform == "darwin" else ()), terminal or "tmux"])
    system = f"treadle {__version__}, Python {platform.python_version()}, {platform.system()}"
    with Pool() as pool:
        found = await asyncio.gather(
            _git(pool),
            _repository(repository(repo), pool),
            *(_agent(spec, project, pool, required=spec is chosen) for spec in specs),
            *(_terminal(name, pool, name == terminal, active) for name in terminals if name != "headless"),
        )
    config = _check("config", ", ".join(sources) or "no file: the built-in settings", files.problems)
    return [_check("platform", system, []), _state(), config, *filter(None, found)]


def _check(name: str, summary: str, problems: Sequence[Problem], required: bool = True) -> Check:
    if not problems:
        return Check(name, "pass", required, summary)
    causes = "\n".join(dict.fromkeys(str(problem._replace(hint=None)) for problem in problems))
    hints = "\n".join(dict.fromkeys(problem.hint or "correct that, and try again" for problem in problems))
    return Check(name, "fail" if required else "warn", required, causes, hints)


def _state() -> Check:
    nearest = next(folder for folder in (home(), *home().parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        hint = "correct that, or set TREADLE_HOME to another folder"
        return _check("state", "", [Problem(f"{nearest} is not a folder that you can write", hint)])
    if nearest != home():
        return _check("state", f"{home()} (the first run makes it)", [])
    try:
        with connect():
            shared = home().stat().st_mode & 0o077
    except Refused as refused:
        return _check("state", "", refused.problems)
    if shared:
        return Check("state", "warn", True, f"other users can look into {home()}", "chmod 700 that folder")
    return _check("state", str(home()), [])


async def _git(pool: Pool) -> Check:
    works, version = await probe.try_out(["git", "version"], pool)
    missing = [Problem(f"git does not run: {last_lines(version, 3)}", "install git")]
    return _check("git", version.strip(), ready.too_old(version.strip()) if works else missing)


async def _repository(root: Path | None, pool: Pool) -> Check:
    if not root:
        return Check("repository", "skip", False, "this is not a git repository", "name one with --repo")
    try:
        repo = await Repo.open(root, pool)
        # Not as `in_use`, which would remove a stale lock.
        problems = await ready.problems(repo, await repo.head(), in_use=False)
    except Trouble as trouble:
        problems = [Problem(str(trouble), "make 'git status' work there")]
    return _check("repository", str(root), problems)


async def _agent(spec: AgentSpec, project: Project, pool: Pool, required: bool) -> Check | None:
    agent, name = agents.agent(spec), f"agent.{spec.name}"
    traits = agent.TRAITS
    spec = replace(spec, program=spec.program or project.program(spec.name), sandbox=project.config.sandbox)
    program = traits.program and probe.program_of(spec, traits, pool)
    facts = ["the default"] if required else []
    if (project.root / ".git").exists() and _is_in(spec.program, project.root):
        # A look at the machine must not run what a clone has brought along.
        return Check(name, "skip", False, f"{spec.program} is not started here", "try it: treadle validate")
    if spec.name in api.URLS:
        key, url = api.access(spec.name, pool.env)
        if not (required or key or url):
            return Check(name, "skip", False, "no key", f"set {spec.name.upper()}_API_KEY")
        facts += ["has a key" if key else "no key", *(["its own base URL"] if url else [])]
        spec = spec if required else replace(spec, model="any/model")
    elif not required and not program:
        return None  # it is whatever a plan makes it
    elif not required and not shutil.which(program or ""):
        return Check(name, "skip", False, "not installed", traits.install)
    problems = (await agent.check(spec, project.root, pool)).problems
    if program and shutil.which(program):
        works, said = await probe.try_out([program, "--version"], pool)
        version = re.search(r"\d+(\.\d+)+(-\w+)?", said)  # among notices of updates, and the like
        facts.append(f"version {version[0] if works and version else 'unknown'}")
        if not traits.login_check:
            facts.append("login not checked")
        elif (await probe.try_out([program, *traits.login_check], pool))[0]:
            facts.append("signed in")
        else:
            problems.append(Problem(f"{spec.name} is not signed in", f"sign in: {traits.login}"))
    check = _check(name, ", ".join(facts), problems, required)
    return check._replace(summary=f"{', '.join(facts)}\n{check.summary}") if problems and facts else check


def _is_in(program: str | None, root: Path) -> bool:
    return bool(program and os.sep in program and (root / program).resolve().is_relative_to(root))


async def _terminal(name: str, pool: Pool, required: bool, active: bool) -> Check:
    program = "tmux" if name == "tmux" else "osascript"
    remedy = "install tmux" if name == "tmux" else f"it needs macOS, and leave to control {_MAC_APPS[name]}"
    if not shutil.which(program):
        status: Literal["fail", "skip"] = "fail" if required else "skip"
        return Check(f"terminal.{name}", status, required, f"{program} is not installed", remedy)
    with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
        if name != "tmux":
            question = 'tell application "{}" to count windows' if active else 'id of application "{}"'
            args = ["-e", question.format(_MAC_APPS[name])]
        elif active:  # on a server of its own, away from the user's sessions
            args = ["-S", f"{folder}/s", "-f", os.devnull, "new-session", "-d", "true"]
        else:
            args = ["-V"]
        works, output = await probe.try_out([program, *args], pool)
    problems = [] if works else [Problem(last_lines(output, 3) or f"{program} failed", remedy)]
    return _check(f"terminal.{name}", "it starts" if active else output.strip(), problems, required)
