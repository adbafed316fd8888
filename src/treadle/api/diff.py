"""The changes that a run, a step or an attempt made."""

import json
import os
from pathlib import Path

from treadle.api.find import find_run_and_step, run_root
from treadle.api.options import StrPath
from treadle.api.waiting import wait_for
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
            ended = [one for one in attempts if one["state"] != "running"]
            commits = queries.commits(rows[name])
            landed = [one for one in ended if any(after in commits for *_, after in json.loads(one["spans"]))]
            # A failed step whose changes were cleared is no part of the run's.
            unlanded = rows[name]["progress"] or (not landed and (step or rows[name]["state"] == "passed"))
            for one in attempts[attempt - 1 : attempt] if attempt else landed + ended[-1:] * bool(unlanded):
                _join(spans, json.loads(one["spans"]))
        roots = queries.repos(queries.run_row(db, found))
    return Secrets(os.environ).mask(wait_for(_patches(roots | {next(iter(roots)): root}, spans, stat)))


def _join(spans: list[list[str]], more: list[list[str]]) -> None:
    for repo, before, after in more:
        if earlier := next((span for span in spans if span[0] == repo and span[2] == before), None):
            earlier[2] = after
        else:
            spans.append([repo, before, after])


async def _patches(roots: dict[str, Path], spans: list[list[str]], stat: bool) -> str:
    text = ""
    with Pool() as pool:
        for name, before, after in spans:
            repo = Repo(roots.get(name, next(iter(roots.values()))), pool)
            prefixes = [f"--src-prefix=a/{name}/", f"--dst-prefix=b/{name}/"] if len(roots) > 1 else []
            text += await repo.patch(before, after, "--stat" if stat else "--patch", *prefixes)
    return text
