"""The changes that a run, a step or an attempt made."""

import asyncio
import json
import os
from pathlib import Path

from treadle.api.find import find_run_and_step, run_root
from treadle.api.options import StrPath
from treadle.git.repo import Repo
from treadle.journal import queries
from treadle.journal.database import connect
from treadle.plan.errors import Problem, Refused
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets


def diff(
    run: StrPath | None = None,
    step: str | None = None,
    *,
    attempt: int | None = None,
    stat: bool = False,
    repo: StrPath | None = None,
) -> str:
    """A patch. A step's is that of its last attempt, and an attempt's is against the step's start."""
    with connect() as db:
        found, step = find_run_and_step(db, run, step, repo)
        root = run_root(db, found, repo)
        rows = queries.step_rows(db, found)
        started = sorted(
            (name for name in rows if rows[name]["started_at"]), key=lambda n: rows[n]["ended_at"] or 1e99
        )
        if attempt is not None and step is None:
            if len(started) != 1:
                raise Refused(
                    Problem("--attempt needs a step", f"for example: treadle diff {found} STEP --attempt 1")
                )
            step = started[0]
        spans: list[list[str]] = []
        for name in [step] if step else started:
            attempts = queries.attempt_rows(db, found, name)
            if attempt is not None and not 0 < attempt <= len(attempts):
                raise Refused(
                    Problem(
                        f"the step {name} has had {len(attempts)} attempts, so there is no attempt {attempt}"
                    )
                )
            chosen = (
                attempts[attempt - 1 : attempt]
                if attempt
                else [a for a in attempts if a["state"] != "running"][-1:]
            )
            # A failed step whose changes were cleared is no part of the run's.
            if chosen and (
                step
                or rows[name]["progress"]
                or rows[name]["state"] == "passed"
                or queries.commits(rows[name])
            ):
                _join(spans, json.loads(chosen[0]["spans"]))
    return Secrets(os.environ).mask(asyncio.run(_patches(root, spans, stat)))


def _join(spans: list[list[str]], more: list[list[str]]) -> None:
    for repo, before, after in more:
        if earlier := next((span for span in spans if span[0] == repo and span[2] == before), None):
            earlier[2] = after
        else:
            spans.append([repo, before, after])


async def _patches(root: Path, spans: list[list[str]], stat: bool) -> str:
    with Pool() as pool:
        repo = Repo(root, pool)
        return "".join(
            [await repo.patch(before, after, "--stat" if stat else "--patch") for _, before, after in spans]
        )
