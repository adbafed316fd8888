"""The fleet, as plain lines."""

from collections.abc import Sequence

from treadle.api.fleet import Member
from treadle.views.text import span, table

FIRST_USE = """\
treadle runs a plan through coding agents, and commits only what passed its checks. There are no runs yet.

  treadle demo                                  watch a small plan run, with no account
  treadle doctor                                see what this machine is ready for
  treadle draft "GOAL"                          have an agent write a plan
  treadle run PLAN                              run a plan, a task list or a pipeline
  treadle launch local --instructions "GOAL"    plan, build, review and check, in the background
  treadle --help                                all commands"""


def lines(members: Sequence[Member]) -> list[str]:
    rows = [
        [
            run.pipeline or "plan",
            run.id,
            (run.stage or "-") if run.state != "passed" else "-",
            liveness,
            span(run.created_at, None),
            (run.client or "-")[:30],
            " ".join((run.description or run.plan).split())[:60],
        ]
        for run, liveness in members
    ]
    heading = ["KIND", "ID", "STAGE", "LIVENESS", "AGE", "CLIENT", "DESCRIPTION"]
    return table([heading, *rows]) if rows else ["No run matches."]
