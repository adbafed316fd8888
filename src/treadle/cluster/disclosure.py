"""Keeping the coordinator's secrets off the remote. A worker does not know them, so it cannot mask them."""

import json
import os
from collections.abc import Iterable

from treadle.checks.leaks import leaks
from treadle.cluster.messages import Receipt
from treadle.engine.step.work import Work
from treadle.git import parcels
from treadle.git.repo import Repo
from treadle.plan.errors import Problem, some
from treadle.process.secrets import Secrets


def named_in(secrets: Secrets, texts: Iterable[str | bytes]) -> list[str]:
    """The secrets that are in any of these, as they are or in JSON."""
    encoded = list(map(os.fsencode, texts))
    return [
        name
        for value, name in secrets.names.items()
        if any(os.fsencode(form) in data for form in {value, json.dumps(value)[1:-1]} for data in encoded)
    ]


class History:
    """A parcel takes along the commits before it, which the user may never have meant to push."""

    def __init__(self) -> None:
        #: The last commit in whose history no secret was found.
        self._cleared: str | None = None

    async def problem(self, repo: Repo, head: str, secrets: Secrets) -> Problem | None:
        if not secrets.names or head == self._cleared:
            return None
        if found := await leaks(repo, self._cleared or await _pushed(repo, head), (), secrets, head):
            cause = f"--cluster would push a secret that you have not: the value of {some(found)}"
            return Problem(cause, "take it out of those commits; or unset the variable, if it is no secret")
        self._cleared = head
        return None


async def _pushed(repo: Repo, head: str) -> str:
    """The latest commit before `head` that some remote has, or else the empty tree."""
    listed = (await repo.git("rev-list", "--boundary", head, "--not", "--remotes")).split()
    boundary = next((commit[1:] for commit in listed if commit.startswith("-")), None)
    return boundary or (await repo.git("mktree", stdin="") if listed else head)


async def withdraw(work: Work, remote: str, receipt: Receipt, secrets: list[str]) -> None:
    """For those that an agent has found on the worker's machine, outside the worker's environment."""
    cause = f"{receipt.pulse.worker} does not know the value of {some(secrets)} as a secret, and has sent it"
    advice = f"Change it, since {remote} and Temporal may keep a copy, and set it for the worker too"
    work.run.warn(work.step.id, f"{cause} unmasked. {advice}")
    if work.progress.call:
        work.progress.call.ticket = None  # or a resume would look for the ref
        work.save(durable=True)
    await parcels.remove(work.home[0].repo, remote, [receipt.ref])
