"""Answering a run's questions."""

from treadle.api import StrPath
from treadle.api.find import find_run, find_run_and_step
from treadle.journal import decisions, queries, statuses
from treadle.journal.database import connect
from treadle.journal.recorder import Recorder
from treadle.journal.records import RunStatus
from treadle.plan.errors import Problem, Refused


def approve(
    run: StrPath | None = None,
    step: str | None = None,
    *,
    reason: str | None = None,
    repo: StrPath | None = None,
) -> RunStatus:
    """Say yes to a step's open question, or to all of a run's. The run goes on with `resume`."""
    return _answer(run, step, True, reason, repo)


def reject(
    run: StrPath | None = None,
    step: str | None = None,
    *,
    reason: str | None = None,
    repo: StrPath | None = None,
) -> RunStatus:
    """Say no. That fails the run, until the step is redone."""
    return _answer(run, step, False, reason, repo)


def _answer(
    word: StrPath | None, step: str | None, yes: bool, reason: str | None, repo: StrPath | None
) -> RunStatus:
    with connect() as db:
        run, step = find_run_and_step(db, word, step, repo)
        journal = Recorder(db, run)
        with journal.together(durable=True):
            questions = decisions.open_questions(queries.step_rows(db, run))
            if not (chosen := [name for name in questions if step in (None, name)]):
                what = f"the step {step}" if step else f"run {run}"
                raise Refused(Problem(f"{what} is not waiting for an answer", f"see: treadle status {run}"))
            for name in chosen:
                decisions.answer(journal, name, questions[name], yes, reason)
            row = queries.run_row(db, run)
            if row["ended_at"] and (row["state"] == "waiting" or not yes):
                outcome = decisions.decision_outcome(db, run)
                state, why, next_command = outcome or ("waiting", "approved", f"treadle resume {run}")
                journal.run(state=state, reason=why, next=next_command)
        return statuses.run(db, run)


def ack(run: StrPath | None = None, *, repo: StrPath | None = None) -> RunStatus:
    """Say that you have landed a bailed run's work yourself. Its boss then goes on."""
    return _settle(run, "landed", repo)


def skip(run: StrPath | None = None, *, repo: StrPath | None = None) -> RunStatus:
    """Give a bailed run up. Its boss then plans again."""
    return _settle(run, "abandoned", repo)


def _settle(word: StrPath | None, outcome: str, repo: StrPath | None) -> RunStatus:
    with connect() as db:
        run = statuses.run(db, find_run(db, word, repo))
        # A child that has passed may still be one that its boss could not land.
        boss = queries.run_row(db, run.parent_id) if run.parent_id and run.workdir != run.repo else None
        if run.live or not (run.state in ("blocked", "failed") or (boss and boss["ended_at"])):
            cause = f"run {run.id} is {run.state}, and only one that has bailed can be settled"
            raise Refused(Problem(cause))
        then = f"treadle {'resume' if boss else 'close'} {run.parent_id or run.id}"
        Recorder(db, run.id).run(external_outcome=outcome, next=then)
        return statuses.run(db, run.id)
