"""A second agent's judgement of work that has passed its checks. It can only take the pass away."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec.structs import replace

from treadle import agents
from treadle.agents import failures
from treadle.agents.base import AgentError
from treadle.checks.site import Result
from treadle.checks.verdict import read_verdict
from treadle.engine.step import bounds, ticks, trial, waits
from treadle.engine.step.attempt import ANSWER_SIZE
from treadle.engine.step.call import Call
from treadle.engine.step.decide import Decision, Failure, Past, Verdict, decide
from treadle.engine.step.judge import JUDGINGS, branch_stood_still, judge
from treadle.engine.step.prompt import review_prompt
from treadle.engine.step.undo import put_back
from treadle.engine.step.work import Work
from treadle.journal import queries
from treadle.plan.agent import AgentSpec
from treadle.plan.digest import digest
from treadle.process.output import last_lines

#: Beyond this, the reviewer gets the list of files and the start of the diff, and must read the rest.
DIFF_SIZE = 300_000


async def reviewed(work: Work) -> Decision | Failure:
    """What becomes of a `pass`; a `Failure` is a budget that ran out. The trees are left as by `judge`."""
    progress = work.progress
    for _ in range(JUDGINGS):
        # A stage may have made only artifacts.
        reviewer = work.step.review if work.changed or not work.step.wiring else None
        if not reviewer or progress.unaided or progress.reviewed == _subject(work, reviewer):
            return Decision("pass")
        outcome = await _review(work, reviewer)
        passed = outcome == Decision("pass")
        if passed and await branch_stood_still(work):
            return outcome
        await put_back(work, progress.trees, by="the hook and the checks")
        progress.phase = "judge"
        if not passed or (outcome := await judge(work)).action != "pass":
            return outcome
    return Decision("fail", Failure("moved", "the branch kept moving during the review", halts=True))


def _subject(work: Work, reviewer: AgentSpec) -> str:
    """A pass stands for as long as this is the same."""
    changes = [[(change.path, change.new) for change in checkout.now.changes] for checkout in work.home]
    return digest(ascii((reviewer.label, work.step.fingerprint, changes)).encode())


async def _review(work: Work, reviewer: AgentSpec) -> Decision | Failure:
    """The reviewer's own errors go through the same table as any agent's, and cost the step no attempt."""
    step, progress, run = work.step, work.progress, work.run
    subject, history = _subject(work, reviewer), list[Past]()
    text = review_prompt(step, progress, run.secrets.mask(await _diff(work)))
    while True:
        await waits.respect_limit(work, reviewer)
        if spent := run.meter.spent():
            return spent
        message, error = await _ask(work, reviewer, text)
        said = run.secrets.mask(message)[-ANSWER_SIZE:]
        progress.touched_sources += run.touched_sources()
        if breach := await bounds.breach(work):
            return Decision("fail", replace(breach, text=f"during the review: {breach.text}"))
        if not error:
            break
        decision = decide(history, Verdict(error=error, failed=()), step.recovery, time.time())
        assert decision.failure
        cause = f"the reviewer {reviewer} gave no verdict: {decision.failure.text}"
        if decision.action == "fail":
            # With this among the failed, a resume judges the work again before it pays the step's agent.
            progress.failed, progress.failed_on = (Result("the review", False, said),), "review"
            return Decision("fail", Failure("reviewer", cause, decision.failure.halts))
        history.append(Past(decision.action, decision.failure.code, decision.delay))
        until = waits.due(work, reviewer, decision)
        if decision.action == "wait":
            await waits.wait(work, cause, until)
            run.working(step)
        else:
            run.warn(step.id, f"{cause}; it is asked again")
            await waits.sleep_until(work, until)
    if read_verdict(message) == "pass":
        progress.reviewed = subject
        work.save(activity=None)
        work.say("review.passed", f"the reviewer {reviewer} found nothing to change")
        return Decision("pass")
    findings = Result(f"the reviewer {reviewer} asks for changes", False, said)
    progress.failed, progress.failed_on = (findings,), "review"
    return decide(progress.history, Verdict(failed=progress.failed, failed_on="review"), step.recovery)


async def _ask(work: Work, reviewer: AgentSpec, text: str) -> tuple[str, AgentError | None]:
    """Its message, and an error unless that holds a verdict."""
    agent, heading = agents.agent(reviewer), f"=== review with {reviewer}, {queries.utc(time.time())}"
    work.log.note(heading)
    work.log.beside(".prompts").note(f"{heading}\n{text}")
    async with _leaving_nothing(work), ticks.guarded(work), work.guarded():
        work.run.journal.event("review.started", f"review with {reviewer}", work.step.id)
        try:
            reply = await Call(work, {"TREADLE_REVIEWING": "1"}, [], reviewer).run(text)
        finally:
            agent.tidy(work.cwd, work.home[0].repo.root)
    message, error = reply.message.strip(), reply.error
    if not error and not read_verdict(message):
        last = last_lines(message, 1, 200).rpartition("\n")[2]
        error = failures.error("missing_report", f"its answer ends {last!r}")
    return message, error and replace(error, retryable=error.retryable and agent.TRAITS.retried)


@asynccontextmanager
async def _leaving_nothing(work: Work) -> AsyncIterator[None]:
    """Not every agent has a sandbox to keep it read-only."""
    step, trees = work.step, work.trees
    await bounds.watch_ignored(work)
    await trial.begin(work)
    work.save(activity="review")
    # Where the plan owns the commits, it owns the index too, and no landing will put that right.
    staged = [(c.repo, await c.repo.run("write-tree")) for c in work.home if step.commit is None]
    yield  # if this is cancelled or killed, the journal's snapshot is what comes back
    work.step = replace(step, commit=step.commit or "")  # a reviewer's commits are never the plan's
    try:
        await put_back(work, trees, by="the review")
    finally:
        work.step = step
    for repo, before in staged:
        if not before.status and (await repo.run("write-tree")).out != before.out:
            await repo.git("read-tree", "--reset", "-i", before.out.decode().strip())


async def _diff(work: Work) -> str:
    parts = []
    for name, checkout in zip(work.step.repos, work.home, strict=True):
        prefixes = (f"--src-prefix=a/{name}/", f"--dst-prefix=b/{name}/") if len(work.home) > 1 else ()
        options = ("--numstat", "--patch", *prefixes)
        patch = await checkout.repo.patch(checkout.base.tree, checkout.now.tree, *options)
        if len(patch) > (room := DIFF_SIZE // len(work.home)):
            patch = f"{patch[:room]}\n[Cut here. Read the other files listed above in {checkout.repo.root}]\n"
        parts.append(patch)
    return "".join(parts)
