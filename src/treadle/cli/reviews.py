"""`review`."""

from argparse import Namespace

from treadle.api import reviews
from treadle.api.reviews import TaskReview
from treadle.cli import output
from treadle.cli.actions import act
from treadle.cli.parser import Parser
from treadle.views import team


def review_command(parser: Parser, argv: list[str]) -> int:
    """Reviews of workers' tasks. A task that passes is submitted by itself. Nothing is merged or pushed.

    example: treadle review accept late-fees auditor --reason 'The fees are right.'
    """
    actions = {"show": _review, "inspect": _review, "submit": _submit, "accept": _accept, "reject": _reject}
    return act(parser, actions, argv)


def _reviewed(args: Namespace, found: TaskReview, lines: list[str]) -> int:
    parts = {name: team.entries(getattr(found, name)) for name in found._fields[1:]}
    return output.show(args, {"task": team.task_document(found.task), **parts}, lines)


def _review(parser: Parser, argv: list[str]) -> int:
    """Show the evidence, the statements and the decisions.

    example: treadle review show late-fees
    """
    parser.add_argument("task", metavar="TASK")
    args = parser.read(argv)
    found = reviews.show(args.task, repo=args.repo)
    return _reviewed(args, found, team.review(found))


def _submit(parser: Parser, argv: list[str]) -> int:
    """Add a statement. It is shown apart from the evidence, since treadle does not check it.

    example: treadle review submit late-fees clerk --summary 'Fees are capped.' --validation pytest=passed
    """
    parser.add_argument("task", metavar="TASK")
    parser.add_argument("worker", metavar="WORKER")
    parser.option("--summary TEXT", required=True)
    parser.option("--validation COMMAND=RESULT", action="append", required=True)
    parser.option("--changed-path PATH", action="append", default=[])
    parser.option("--commit SHA", action="append", default=[])
    args = parser.read(argv)
    said = {"summary": args.summary, "validation": args.validation, "changed_paths": args.changed_path}
    found = reviews.submit(args.task, args.worker, commits=args.commit, repo=args.repo, **said)
    return _reviewed(args, found, ["The statement is recorded.", *team.task_summary(found.task)])


def _decide(parser: Parser, argv: list[str], accept: bool) -> int:
    parser.add_argument("task", metavar="TASK")
    parser.add_argument("reviewer", metavar="REVIEWER", help="a named worker")
    parser.option("--reason TEXT", required=True)
    args = parser.read(argv)
    found = reviews.decide(args.task, args.reviewer, accept=accept, reason=args.reason, repo=args.repo)
    return _reviewed(args, found, team.task_summary(found.task))


def _accept(parser: Parser, argv: list[str]) -> int:
    """Accept the work, and free its worker.

    example: treadle review accept late-fees auditor --reason 'The fees are right.'
    """
    return _decide(parser, argv, accept=True)


def _reject(parser: Parser, argv: list[str]) -> int:
    """Send the task to the end of its worker's queue. The agent is told the reason.

    example: treadle review reject late-fees auditor --reason 'The cap is missing.'
    """
    return _decide(parser, argv, accept=False)
