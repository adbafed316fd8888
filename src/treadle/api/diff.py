"""The changes that a run, a step or an attempt made."""

import json
import os
import shlex
from pathlib import Path
from sqlite3 import Connection, Row

from treadle.api import StrPath
from treadle.api.find import find_run_and_step, run_root
from treadle.api.waiting import with_pool
from treadle.git.repo import Repo
from treadle.journal import queries
from treadle.journal.database import connect
from treadle.journal.history import groups
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.shape import in_group
from treadle.process.pool import Pool
from treadle.process.secrets import Secrets

#: Each is a repository's name, and its commits before and after.
Spans = list[list[str]]
#: A process for each step is slow, and all of a run's patches may not fit in memory.
_BATCH = 50
_GONE = "git no longer has the commits"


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
                hint = f"for example: treadle diff {found} STEP --attempt 1"
                raise Refused(Problem("--attempt needs a step", hint))
            step = started[0]
        spans: Spans = []
        apart = groups(db, found)  # their code does not come back
        for name in [step] if step else (name for name in started if not in_group(name, apart)):
            attempts = queries.attempt_rows(db, found, name)
            if attempt is not None and not 0 < attempt <= len(attempts):
                cause = f"the step {name} has had {len(attempts)} attempts, so there is no attempt {attempt}"
                raise Refused(Problem(cause))
            _join(spans, [attempts[attempt - 1]] if attempt else _counted(rows[name], attempts, bool(step)))
        roots = _roots(db, found, root)
    (patch,) = with_pool(lambda pool: _patches(pool, roots, [spans], stat))
    if patch is None:
        raise Trouble(f"{_GONE} of run {found}")
    return Secrets(os.environ).mask(patch)


def step_diffs(run: str, size: int, repo: StrPath | None = None) -> dict[str, str]:
    """Each step's patch, cut to about `size` characters. Where git no longer has one, it says so."""
    with connect() as db:
        spans: dict[str, Spans] = {}
        for name, row in queries.step_rows(db, run).items():
            _join(spans.setdefault(name, []), _counted(row, queries.attempt_rows(db, run, name), True))
        try:
            roots = _roots(db, run, run_root(db, run, repo))
        except Refused as refused:
            return {name: f"[no diff: {refused.problems[0].cause}]" for name in spans if spans[name]}
    secrets = Secrets(os.environ)

    def shown(name: str, patch: str | None) -> str:
        patch = f"[no diff: {_GONE}]" if patch is None else secrets.mask(patch)
        more = f"\n[cut here; all of it: treadle diff {run} {shlex.quote(name)}]"
        return patch if len(patch) <= size else patch[:size] + more

    async def read(pool: Pool) -> dict[str, str]:
        names, found = list(spans), dict[str, str]()
        for batch in (names[at : at + _BATCH] for at in range(0, len(names), _BATCH)):
            texts = await _patches(pool, roots, [spans[name] for name in batch], stat=False)
            found |= {name: shown(name, patch) for name, patch in zip(batch, texts, strict=True)}
        return found

    return with_pool(read)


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


def _join(spans: Spans, attempts: list[Row]) -> None:
    for repo, before, after in (span for one in attempts for span in json.loads(one["spans"])):
        if earlier := next((span for span in spans if span[0] == repo and span[2] == before), None):
            earlier[2] = after
        else:
            spans.append([repo, before, after])


async def _patches(pool: Pool, roots: dict[str, Path], wanted: list[Spans], stat: bool) -> list[str | None]:
    """`None` where git no longer has one of the commits."""
    found = {}
    for name in {name for spans in wanted for name, _, _ in spans}:
        repo = Repo(roots.get(name, next(iter(roots.values()))), pool)
        prefixes = [f"--src-prefix=a/{name}/", f"--dst-prefix=b/{name}/"] if len(roots) > 1 else []
        pairs = [(before, after) for spans in wanted for its, before, after in spans if its == name]
        found[name] = await repo.patches(pairs, "--stat" if stat else "--patch", *prefixes)
    parts = ([found[name].get((before, after)) for name, before, after in spans] for spans in wanted)
    return [None if None in texts else "".join(filter(None, texts)) for texts in parts]
