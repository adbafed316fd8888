"""The changes that a run, a step or an attempt made."""

import json
import os
import shlex
from pathlib import Path
from sqlite3 import Connection, Row

from treadle.api.find import find_run_and_step, run_root
from treadle.api.options import StrPath
from treadle.api.waiting import wait_for
from treadle.git.repo import Repo
from treadle.journal import queries
from treadle.journal.database import connect
from treadle.journal.history import groups
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.shape import in_group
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
        apart = groups(db, found)  # their code does not come back
        for name in [step] if step else (name for name in started if not in_group(name, apart)):
            attempts = queries.attempt_rows(db, found, name)
            if attempt is not None and not 0 < attempt <= len(attempts):
                raise Refused(
                    Problem(
                        f"the step {name} has had {len(attempts)} attempts, so there is no attempt {attempt}"
                    )
                )
            chosen = (
                attempts[attempt - 1 : attempt] if attempt else _counted(rows[name], attempts, bool(step))
            )
            _join(spans, chosen)
        roots = _roots(db, found, root)

    async def read() -> str:
        with Pool() as pool:
            return await _patch(pool, roots, spans, stat)

    return Secrets(os.environ).mask(wait_for(read()))


def step_diffs(run: str, size: int, repo: StrPath | None = None) -> dict[str, str]:
    """Each step's patch, cut to about `size` characters. Where git no longer has one, it says so."""
    with connect() as db:
        spans: dict[str, list[list[str]]] = {}
        for name, row in queries.step_rows(db, run).items():
            _join(spans.setdefault(name, []), _counted(row, queries.attempt_rows(db, run, name), True))
        try:
            roots = _roots(db, run, run_root(db, run, repo))
        except Refused as refused:
            return {name: f"[no diff: {refused.problems[0].cause}]" for name in spans if spans[name]}
    secrets = Secrets(os.environ)

    async def one(pool: Pool, name: str) -> str:
        try:
            patch = secrets.mask(await _patch(pool, roots, spans[name], stat=False))
        except Trouble:
            return "[no diff: git no longer has these commits]"
        more = f"\n[cut here; all of it: treadle diff {run} {shlex.quote(name)}]"
        return patch if len(patch) <= size else patch[:size] + more

    async def read() -> dict[str, str]:
        with Pool() as pool:
            return {name: await one(pool, name) for name in spans}

    return wait_for(read())


def _counted(step: Row, attempts: list[Row], alone: bool) -> list[Row]:
    """The attempts whose changes are the step's, when it is shown `alone` or as a part of its run."""
    ended = [one for one in attempts if one["state"] != "running"]
    commits = queries.commits(step)
    landed = [one for one in ended if any(after in commits for *_, after in json.loads(one["spans"]))]
    # A failed step whose changes were cleared is no part of the run's.
    unlanded = step["progress"] or (not landed and (alone or step["state"] == "passed"))
    return landed + ended[-1:] * bool(unlanded)


def _roots(db: Connection, run: str, root: Path) -> dict[str, Path]:
    roots = queries.repos(queries.run_row(db, run))
    return roots | {next(iter(roots)): root}


def _join(spans: list[list[str]], attempts: list[Row]) -> None:
    for repo, before, after in (span for one in attempts for span in json.loads(one["spans"])):
        if earlier := next((span for span in spans if span[0] == repo and span[2] == before), None):
            earlier[2] = after
        else:
            spans.append([repo, before, after])


async def _patch(pool: Pool, roots: dict[str, Path], spans: list[list[str]], stat: bool) -> str:
    text = ""
    for name, before, after in spans:
        repo = Repo(roots.get(name, next(iter(roots.values()))), pool)
        prefixes = [f"--src-prefix=a/{name}/", f"--dst-prefix=b/{name}/"] if len(roots) > 1 else []
        text += await repo.patch(before, after, "--stat" if stat else "--patch", *prefixes)
    return text
