"""Pull requests, through `gh`."""

import json
import os
import re
import tempfile
from typing import Any

from treadle.git import remote
from treadle.git.repo import Repo
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.process.output import MIB, Text, last_lines
from treadle.process.pool import CannotStart, Job
from treadle.process.secrets import Secrets

Json = dict[str, Any]
_TITLE_SIZE = 256
#: Of a check run's `conclusion`, or a commit status's `state`. Any other has failed.
_PASSED, _PENDING = ("SUCCESS", "NEUTRAL", "SKIPPED"), (None, "PENDING", "EXPECTED")


def on_origin() -> dict[str, str]:
    """Variables that keep `gh` on `origin`, where we push. By itself it prefers a remote `upstream`."""
    given = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    return {"GIT_CONFIG_PARAMETERS": f"{given} 'remote.origin.gh-resolved=base'".lstrip()}


async def gh(repo: Repo, *args: str) -> str:
    out, err = Text(head=16 * MIB), Text(head=0)
    env = {"GH_PROMPT_DISABLED": "1", "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": ""} | on_origin()
    try:
        status = await repo.pool.stream(Job(["gh", *args], repo.root, env), out, err)
    except CannotStart:
        raise Refused(Problem("gh was not found", "install GitHub's CLI")) from None
    if status:
        raise Trouble(f"gh {' '.join(args[:2])} failed: {last_lines(err.result(), 5)}")
    return out.result().strip()


async def view(repo: Repo, pull: str, fields: str) -> Json:
    return dict(json.loads(await gh(repo, "pr", "view", pull, "--json", fields)))


def unpassed(pull: Json) -> tuple[list[Json], list[Json]]:
    """The checks that have failed, and those that have not finished."""
    checks = [(one, one.get("conclusion") or one.get("state")) for one in pull["statusCheckRollup"] or ()]
    failed = [check for check, outcome in checks if outcome not in _PASSED + _PENDING]
    return failed, [check for check, outcome in checks if outcome in _PENDING]


def check_name(check: Json) -> str:
    return str(check.get("name") or check.get("context"))


async def create(repo: Repo, kind: str, title: str, body: str, *flags: str) -> str:
    """The URL of a new `issue` or `pr`. Others will read it, so secrets are masked."""
    secrets = Secrets(repo.pool.env)
    title = secrets.mask(title).strip().partition("\n")[0].strip()[:_TITLE_SIZE]
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace") as file:
        file.write(secrets.mask(body))
        file.flush()
        said = await gh(repo, kind, "create", *flags, "--title", title, "--body-file", file.name)
    return said.rpartition("\n")[2]


async def open_pull(repo: Repo, commit: str, head: str, base: str, title: str, body: str) -> str:
    """Push a commit as the branch `head`, and return the URL of its pull request. It can be repeated."""
    await remote.talk(repo, "push", "--quiet", "origin", f"{commit}:refs/heads/{head}")
    try:
        return await create(repo, "pr", title, body, "--head", head, "--base", base)
    except Trouble as trouble:
        if not (there := re.search(r"already exists:\s+(\S+)", str(trouble))):
            raise
        return there[1]
