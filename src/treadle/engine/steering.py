"""People's requests to a live run. A bad one is refused, and never stops the run."""

import json

from treadle.engine.run import Run
from treadle.journal import queries


def deliver(run: Run) -> None:
    for request in queries.requests(run.journal.db, run.id):
        if request["state"] != "pending":
            continue
        text, step, refusal = json.loads(request["value"])["text"], request["step"], None
        if request["kind"] == "steer":
            step, refusal = _steer(run, step, text)
        else:
            run.detail = run.detail.changed(text)
            run.journal.tell("run.view", str(run.detail))
        with run.journal.together():
            run.journal.request(
                request["id"], step=step, state="refused" if refusal else "applied", note=refusal
            )
            outcome = f", refused ({refusal})" if refusal else ""
            said = f"{request['kind']} by {request['author']}{outcome}: {text}"
            run.journal.event(f"control.{request['kind']}", said, step, "warning" if refusal else "info")


def _steer(run: Run, step: str | None, text: str) -> tuple[str | None, str | None]:
    """The step that it was for, and why it is refused, if it is."""
    working = [name for name in run.steerable if step in (None, name)]
    if len(working) != 1:
        return (
            step,
            f"name one of {', '.join(working)} with --step" if working else "no agent is at work just now",
        )
    step = working[0]
    count, limit = (
        queries.step_row(run.journal.db, run.id, step)["steers"],
        run.steps[step].recovery.max_steers,
    )
    if count >= limit:
        return step, f"it has had its {limit} steers (recovery.max_steers)"
    run.journal.step(step, steers=count + 1)
    run.steerable[step](text)
    return step, None
