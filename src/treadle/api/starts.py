"""From a plan or a run, and options, to what the engine starts with."""

import json
import os
import shutil
from pathlib import Path
from typing import cast

from treadle.api import StrPath
from treadle.api.find import find_run, repository, run_paths, run_root
from treadle.api.options import (
    Options,
    PlanSource,
    as_paths,
    as_source,
    as_words,
    plan_options,
    remembered,
    repo_option,
)
from treadle.engine.executor import Executor
from treadle.engine.local import Local
from treadle.engine.start.continuation import Start
from treadle.engine.start.session import Loader
from treadle.journal import flows, home, queries
from treadle.journal.database import connect
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan
from treadle.plan.naming import IN_CODE, WORKERS_TASK, is_packet
from treadle.process.secrets import Secrets


def _root(paths: list[Path], options: Options) -> Path:
    if not shutil.which("git"):
        raise Refused(Problem("git was not found", "install it", kind="git_unavailable"))
    if root := repository(repo_option(paths, options), paths) or next(filter(is_packet, paths), None):
        return root
    where = os.path.abspath(options.get("repo", "."))
    hint = "go to one, name one with --repo, or: git init"
    raise Refused(Problem(f"{where} is not in a git repository", hint))


def _executor_for(plan: Plan) -> Executor:
    if not (plan.cluster and plan.remote):
        return Local()
    from treadle.api import cluster

    return cluster.executor(plan.cluster, plan.remote)


def prepare(plan: PlanSource | Plan, options: Options, run: str | None = None) -> tuple[Loader, Start]:
    named = options.get("only") and run is None  # a resume remembers the names, but does not start them over
    start = Start(
        resume=run,
        must_continue=options.get("must_continue", False),
        fresh=options.get("fresh", False) or options.get("new_run", False),
        carry=options.get("new_run", False),
        again="passed" if options.get("repair") else "all" if named or options.get("all") else None,
        redo=as_words(options.get("redo", ())),
        keep=as_words(options.get("keep", ())),
        remembered=remembered(options),
        id=options.get("id"),
        description=options.get("description"),
        parent=options.get("parent"),
        executor_for=_executor_for,
        trust_env=options.get("trust_env", False),
    )
    if not isinstance(plan, Plan):
        kept = path.read_text() if run and (path := home.frozen_plan(run)).exists() else None
        source, root = as_source(plan), _root(as_paths(plan), options)

        def load() -> tuple[Plan, list[Problem]]:
            from treadle.formats.load import load_plan  # by now the keepers are starting, beside this

            return load_plan(source, root, plan_options(options), kept)

        return load, start
    if late := plan_options(options):
        raise Refused(Problem(f"a loaded plan has its options already: give {', '.join(late)} to load()"))
    return lambda: (plan, []), start


def recall(word: StrPath | None, options: Options) -> tuple[list[Path], Options, str | None]:
    """A run's plan, its last options under the given ones, and its id if it has begun."""
    with connect() as db:
        run = find_run(db, word, options.get("repo"))
        root, row = run_root(db, run, options.get("repo")), queries.run_row(db, run)
        paths, lands_whole = run_paths(db, run, root), flows.mark(db, run, "").get("lands_whole")
    if (plan := json.loads(row["paths"])[0]).startswith(IN_CODE):
        hint = "go on with it there: treadle.run(tasks, embedded=False, must_continue=True)"
        raise Refused(Problem(f"the plan of run {run} was built in code", hint))
    if plan.startswith(WORKERS_TASK):
        hint = f"go on with it as one: treadle task retry {plan.removeprefix(WORKERS_TASK)}"
        raise Refused(Problem(f"run {run} is of a worker's task", hint))
    if lands_whole and not (home.frozen_plan(run).exists() and (home.worktrees(run) / "tree").exists()):
        raise Refused(Problem(f"the worktree of run {run} is gone", "it has been landed or cleaned up"))
    last = json.loads(Secrets(os.environ).unmask(row["options"], in_json=True))
    if "agent" in options or "client" in options:
        last = {key: value for key, value in last.items() if key not in ("agent", "model")}
    options = cast(Options, {**last, **options, "repo": root})
    return (paths, options, run) if row["start"] else (paths, {**options, "id": run}, None)


def plan_of(run: str, root: Path) -> Plan:
    """As `resume` would load it."""
    load, _ = prepare(*recall(run, {"repo": root}))
    plan, problems = load()
    if problems:
        raise Refused(*problems)
    return plan
