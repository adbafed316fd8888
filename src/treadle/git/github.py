"""Pull requests, through `gh`."""

import json
import re
import tempfile
from typing import Any

from treadle.git import remote
from treadle.git.repo import Repo
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.process.output import MIB, Text, last_lines
from treadle.process.pool import CannotStart, Job

Json = dict[str, Any]
#: Of a check run's `conclusion`, or a commit status's `state`. Any other has failed.
_PASSED, _PENDING = ("SUCCESS", "NEUTRAL", "SKIPPED"), (None, "PENDING", "EXPECTED")


async def gh(repo: Repo, *args: str) -> str:
    out, err = Text(head=16 * MIB), Text(head=0)
    env = {"GH_PROMPT_DISABLED": "1", "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": ""}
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


async def open_pull(repo: Repo, commit: str, head: str, base: str, title: str, body: str) -> str:
    """Push a commit as the branch `head`, and return the URL of its pull request. It can be repeated."""
    await remote.talk(repo, "push", "--quiet", "origin", f"{commit}:refs/heads/{head}")
    with tempfile.NamedTemporaryFile("w", errors="replace") as file:
        file.write(body)
        file.flush()
        try:
            flags = ("--head", head, "--base", base, "--title", title, "--body-file", file.name)
            return (await gh(repo, "pr", "create", *flags)).splitlines()[-1]
        except Trouble as trouble:
            if not (there := re.search(r"already exists:\s+(\S+)", str(trouble))):
                raise
            return there[1]
