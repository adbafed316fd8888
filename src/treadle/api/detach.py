"""Starting a run that outlives its terminal. Run as a module, this is that runner."""

import gc
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Unpack

from treadle.api import StrPath
from treadle.api.look import status
from treadle.api.options import Options, PlanSource, as_paths
from treadle.journal import workspaces
from treadle.journal.records import Event, RunStatus
from treadle.plan.errors import Problem, Refused, Unrecorded
from treadle.process.daemon import start_runner
from treadle.process.scope import in_scope


def detach(
    plan: PlanSource | None = None, *, run: StrPath | None = None, **options: Unpack[Options]
) -> RunStatus:
    """Start `run`, or with no plan `resume`, in the background. This returns once the run has started."""
    places = [status(run, repo=options.get("repo")).repo] if plan is None else as_paths(plan)
    root = options.get("workspace")
    space = workspaces.read(Path(root)) if root else workspaces.holding(Path(*places[:1]).resolve())
    under = in_scope(space.id) if space else []
    request = {
        "plan": None if plan is None else as_paths(plan),
        "run": run,
        "options": {**options, "embedded": False},
    }
    reply = json.loads(start_runner(json.dumps(request, default=os.fspath).encode(), under) or "{}")
    if "problems" in reply:
        raise Refused(*(Problem(*problem) for problem in reply["problems"]))
    if "run" not in reply:
        raise RuntimeError(f"the detached runner died before it started: {reply.get('crash')}")
    return status(reply["run"])


def _serve() -> None:
    gc.set_threshold(100_000)  # as for the command
    from treadle.api.runs import aresume, arun
    from treadle.journal.crash import write_crash_report
    from treadle.process.signals import run_until_signal

    def answer(**reply: object) -> None:
        """Only the first answer is heard."""
        with suppress(BrokenPipeError):
            os.write(1, json.dumps(reply).encode())
        os.dup2(2, 1)

    def started(event: Event) -> None:
        if event.type == "run.started":
            answer(run=event.run)

    plan, run, options = json.load(sys.stdin).values()
    try:
        work = arun(plan, on_event=started, **options) if plan else aresume(run, on_event=started, **options)
        if ended := run_until_signal(work):
            answer(run=ended.id)
    except Refused as refused:
        answer(problems=refused.problems)
    except Unrecorded:
        pass  # nobody is listening, and there is nowhere to write
    except Exception:
        answer(crash=str(write_crash_report()))


if __name__ == "__main__":
    _serve()
