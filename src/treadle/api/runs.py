"""Running plans."""

import asyncio
import inspect
import json
import logging
import os
import shutil
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack, cast

from treadle.api.find import find_run, repository, run_paths, run_root
from treadle.api.look import HOSTS, status
from treadle.api.options import (
    Options,
    PlanSource,
    StrPath,
    as_paths,
    as_source,
    as_words,
    plan_options,
    remembered,
)
from treadle.api.plans import load
from treadle.api.waiting import wait_for
from treadle.engine.continuation import Start
from treadle.engine.prompt import first_prompt
from treadle.engine.runner import execute
from treadle.engine.session import Loader, rehearse
from treadle.engine.verify import Verified, verify_steps
from treadle.formats.lint import lint
from treadle.formats.load import load_plan
from treadle.journal import queries
from treadle.journal.database import connect, embedded
from treadle.journal.records import Event, EventType, RunStatus
from treadle.plan.contract import amended
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.model import Finding, Plan, find_step
from treadle.plan.naming import IN_CODE, is_packet
from treadle.plan.task import Task
from treadle.process.secrets import Secrets

#: Called for every event, or by the event's type.
OnEvent = Callable[[Event], object] | Mapping[EventType, Callable[[Event], object]]


class Validation(NamedTuple):
    plan: Plan
    #: The ids of the steps that `run` would now run.
    todo: list[str]
    warnings: list[Problem]

    @property
    def findings(self) -> list[Finding]:
        """What is legal, but weak."""
        return lint(self.plan, ())

    def prompt(self, step: str) -> str:
        """What the agent is sent for a step's first attempt."""
        return first_prompt(find_step(self.plan.steps, step))


class Verification(NamedTuple):
    passed: bool
    steps: list[Verified]
    warnings: list[str]


def run(plan: PlanSource | Plan, *, on_event: OnEvent | None = None, **options: Unpack[Options]) -> RunStatus:
    """Run a plan to its end. A failed run is a result; `Refused` means that nothing was started."""
    return wait_for(arun(plan, on_event=on_event, **options))


def resume(
    run: StrPath | None = None, *, on_event: OnEvent | None = None, **options: Unpack[Options]
) -> RunStatus:
    """Go on with a run. Options that are left out are as they last were."""
    return wait_for(aresume(run, on_event=on_event, **options))


async def arun(
    plan: PlanSource | Plan, *, on_event: OnEvent | None = None, **options: Unpack[Options]
) -> RunStatus:
    """`run`, in the caller's event loop. Cancelling it stops the run."""
    source = [] if isinstance(plan, Plan) else as_source(plan)
    if not options.get("embedded", any(isinstance(one, Task) or is_packet(one) for one in source)):
        return await _execute(*_prepare(plan, options), on_event)
    with embedded():
        ended = await _execute(*_prepare(plan, {"no_commit": True, **options}), on_event)
    return ended._replace(next=None, steps=[step._replace(log=None) for step in ended.steps])


async def aresume(
    run: StrPath | None = None, *, on_event: OnEvent | None = None, **options: Unpack[Options]
) -> RunStatus:
    return await _execute(*_prepare(*_recall(run, options)), on_event)


async def stream(
    plan: PlanSource | Plan, **options: Unpack[Options]
) -> AsyncGenerator[Event | RunStatus, None]:
    """Run a plan, and yield its events and at last its status. Closing the stream stops the run."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    task = asyncio.create_task(arun(plan, on_event=events.put_nowait, **options))
    task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
        yield task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])


def validate(
    plan: PlanSource | Plan | None = None,
    *,
    run: StrPath | None = None,
    checks: bool = True,
    **options: Unpack[Options],
) -> Validation:
    """The whole preflight of `run`, or with no plan that of `resume`. Raises `Refused` with every problem.

    Without `checks`, the project's own checks are not run.
    """
    if plan is not None and not isinstance(plan, Plan) and _outside_git(as_paths(plan), options):
        loaded = load(plan, **options)
        outside = Problem("this is not a git repository, so only the plan's files were checked")
        return Validation(
            loaded, [step.id for step in loaded.steps if not step.skip], [*loaded.warnings, outside]
        )
    loader, start = _prepare(*_recall(run, options)) if plan is None else _prepare(plan, options)
    try:
        session = wait_for(rehearse(loader, start, checks))
    except Trouble as trouble:
        raise Refused(Problem(str(trouble))) from trouble
    return Validation(
        session.plan, [step.id for step in session.past.todo], list(dict.fromkeys(session.warnings))
    )


def verify(
    target: PlanSource | Plan | None = None, steps: Sequence[str] = (), **options: Unpack[Options]
) -> Verification:
    """Run the checks of a plan, or of a run's plan, on the working tree as it is. No run is changed."""
    if target is None and is_packet(Path()):
        target = "."
    elif isinstance(target, str) and target.isdigit() and not os.path.exists(target) and is_packet(Path()):
        target, steps = ".", [target, *as_words(steps)]
    if target is None or (isinstance(target, str) and not os.path.exists(target)):
        target, options, _ = _recall(target, options)
    plan, problems = _prepare(target, options)[0]()
    warnings = list[str]()
    if problems or plan.unready:
        raise Refused(*problems, *plan.unready)
    chosen = [find_step(plan.steps, word) for word in as_words(steps)] or [
        step for step in plan.steps if not step.skip
    ]
    with connect() as db:
        run = queries.latest_at(db, plan.address) or plan.address
        chosen = [amended(step, queries.contract_edits(db, run, step.id)) for step in chosen]
    results = wait_for(verify_steps(plan, chosen, warnings))
    return Verification(all(step.passed for step in results), results, warnings)


async def _execute(loader: Loader, start: Start, on_event: OnEvent | None) -> RunStatus:
    callbacks: set[asyncio.Task[None]] = set()

    async def finish(callback: Awaitable[object]) -> None:
        with _logged():
            await callback

    def listener(event: Event) -> None:
        with _logged():
            call = on_event.get(event.type) if isinstance(on_event, Mapping) else on_event
            if call and inspect.isawaitable(result := call(event)):
                callbacks.add(task := asyncio.create_task(finish(result)))
                task.add_done_callback(callbacks.discard)

    HOSTS.append(threading.get_ident())
    try:
        ended = status(await execute(loader, start, listener if on_event else None))
    except Trouble as trouble:  # once the run has started, the engine records trouble as its failure
        raise Refused(Problem(str(trouble))) from trouble
    finally:
        HOSTS.remove(threading.get_ident())
    await asyncio.gather(*callbacks)
    return ended


@contextmanager
def _logged() -> Iterator[None]:
    """A host's callback must not cut a step short."""
    try:
        yield
    except Exception:
        logging.getLogger("treadle").exception("on_event failed")


def _outside_git(paths: list[Path], options: Options) -> bool:
    return not any(map(is_packet, paths)) and repository(options.get("repo"), paths) is None


def _root(paths: list[Path], options: Options) -> Path:
    if not shutil.which("git"):
        raise Refused(Problem("git was not found", "install it", kind="git_unavailable"))
    if root := repository(options.get("repo"), paths) or next(filter(is_packet, paths), None):
        return root
    where = os.path.abspath(options.get("repo", "."))
    raise Refused(
        Problem(f"{where} is not in a git repository", "go to one, name one with --repo, or: git init")
    )


def _prepare(plan: PlanSource | Plan, options: Options, run: str | None = None) -> tuple[Loader, Start]:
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
    )
    if not isinstance(plan, Plan):
        return partial(
            load_plan, as_source(plan), _root(as_paths(plan), options), plan_options(options)
        ), start
    if late := plan_options(options):
        raise Refused(Problem(f"a loaded plan has its options already: give {', '.join(late)} to load()"))
    return lambda: (plan, []), start


def _recall(word: StrPath | None, options: Options) -> tuple[list[Path], Options, str]:
    """A run's plan, its last options under the given ones, and its id."""
    with connect() as db:
        run = find_run(db, word, options.get("repo"))
        root = run_root(db, run, options.get("repo"))
        last = json.loads(Secrets(os.environ).unmask(queries.run_row(db, run)["options"], in_json=True))
        if queries.run_row(db, run)["paths"].startswith(f'["{IN_CODE}'):
            hint = "go on with it there: treadle.run(tasks, embedded=False, must_continue=True)"
            raise Refused(Problem(f"the plan of run {run} was built in code", hint))
        if "agent" in options:
            last.pop("model", None)
        return run_paths(db, run, root), cast(Options, {**last, **options, "repo": root}), run
