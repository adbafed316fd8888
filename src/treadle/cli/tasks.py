"""`task` and `review`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from treadle.api import tasks
from treadle.cli.actions import act, show
from treadle.cli.parser import Parser
from treadle.journal.tasks import TaskStatus
from treadle.views import team

if TYPE_CHECKING:
    from treadle.api.reviews import TaskReview


def task_command(argv: list[str]) -> int:
    """Workers' tasks. A task is a work order in the repository, and its file's name is its id.

    example: treadle task assign clerk tasks/late-fees.md
    """
    giving = {"assign": _assign, "enqueue": _enqueue, "list": _list, "show": _show}
    return act(
        "task", task_command.__doc__, giving | {"retry": _retry, "cancel": _cancel, "queue": _queue}, argv
    )


def review_command(argv: list[str]) -> int:
    """Reviews of workers' tasks. A task that passes is submitted by itself. Nothing is merged or pushed.

    example: treadle review accept late-fees auditor --reason 'The fees are right.'
    """
    actions = {"show": _review, "inspect": _review, "submit": _submit, "accept": _accept, "reject": _reject}
    return act("review", review_command.__doc__, actions, argv)


def _report(args: Namespace, task: TaskStatus) -> int:
    return show(args, {"task": team.task_document(task)}, team.task_summary(task))


def _give(parser: Parser, argv: list[str], enqueue: bool) -> int:
    parser.add_argument("worker", metavar="WORKER")
    parser.add_argument("file", metavar="FILE", help="it is read now; later edits do not count")
    args = parser.read(argv)
    return _report(args, tasks.assign(args.worker, args.file, enqueue=enqueue, repo=args.repo))


def _assign(parser: Parser, argv: list[str]) -> int:
    """Make it the worker's task, for `worker start`. If the worker has one, queue it."""
    return _give(parser, argv, enqueue=False)


def _enqueue(parser: Parser, argv: list[str]) -> int:
    """Add it to the worker's queue, for a scheduler."""
    return _give(parser, argv, enqueue=True)


def _list(parser: Parser, argv: list[str]) -> int:
    """List the project's tasks, oldest first."""
    parser.add_argument("--worker", help="only this worker's")
    args = parser.read(argv)
    found = tasks.list_tasks(args.worker, repo=args.repo)
    if args.json:
        return show(args, {"tasks": list(map(team.task_document, found))}, ())
    return show(args, None, team.task_list(found))


def _named(parser: Parser, argv: list[str]) -> Namespace:
    parser.add_argument("task", metavar="TASK")
    return parser.read(argv)


def _show(parser: Parser, argv: list[str]) -> int:
    """Show a task's text, and all that has happened to it."""
    args = _named(parser, argv)
    found = tasks.show(args.task, repo=args.repo)
    history = [{"time": entry.time, "phase": entry.kind, **entry.value} for entry in found.history]
    document = {"task": team.task_document(found.task), "text": found.text, "history": history}
    return show(args, document, team.task_detail(found))


def _retry(parser: Parser, argv: list[str]) -> int:
    """Go on with a task that failed, blocked or was paused."""
    from treadle.api.workers import retry
    from treadle.cli.workers import add_start_flags, attend

    add_start_flags(parser)
    args = _named(parser, argv)
    code = attend(retry(args.task, runtime=args.runtime, repo=args.repo), args)
    return _report(args, tasks.show(args.task, repo=args.repo).task) or code


def _cancel(parser: Parser, argv: list[str]) -> int:
    """Stop a task, or take it out of the queue. Unfinished work is cleared, and kept under a ref."""
    from treadle.api.workers import cancel
    from treadle.cli.workers import add_timeout

    add_timeout(parser)
    args = _named(parser, argv)
    return _report(args, cancel(args.task, timeout=args.timeout, repo=args.repo))


def _queue(parser: Parser, argv: list[str]) -> int:
    """List, reorder or remove what waits for a worker.

    example: treadle task queue reorder clerk late-fees 1
    """
    from treadle.cli.queue import ARRANGING

    return act("task queue", _queue.__doc__, ARRANGING, argv)


def _reviewed(args: Namespace, found: "TaskReview", lines: list[str]) -> int:
    parts = {name: team.entries(getattr(found, name)) for name in found._fields[1:]}
    return show(args, {"task": team.task_document(found.task), **parts}, lines)


def _review(parser: Parser, argv: list[str]) -> int:
    """Show the evidence, the statements and the decisions."""
    from treadle.api import reviews

    args = _named(parser, argv)
    found = reviews.show(args.task, repo=args.repo)
    return _reviewed(args, found, team.review(found))


def _submit(parser: Parser, argv: list[str]) -> int:
    """Add a statement. It is shown apart from the evidence, since treadle does not check it."""
    from treadle.api import reviews

    parser.add_argument("task", metavar="TASK")
    parser.add_argument("worker", metavar="WORKER")
    parser.add_argument("--summary", required=True, metavar="TEXT")
    parser.add_argument("--validation", action="append", required=True, metavar="COMMAND=RESULT")
    parser.add_argument("--changed-path", action="append", default=[], metavar="PATH")
    parser.add_argument("--commit", action="append", default=[], metavar="SHA")
    args = parser.read(argv)
    said = {"summary": args.summary, "validation": args.validation, "changed_paths": args.changed_path}
    found = reviews.submit(args.task, args.worker, commits=args.commit, repo=args.repo, **said)
    return _reviewed(args, found, ["The statement is recorded.", *team.task_summary(found.task)])


def _decide(parser: Parser, argv: list[str], accept: bool) -> int:
    from treadle.api import reviews

    parser.add_argument("task", metavar="TASK")
    parser.add_argument("reviewer", metavar="REVIEWER", help="a named worker")
    parser.add_argument("--reason", required=True, metavar="TEXT")
    args = parser.read(argv)
    found = reviews.decide(args.task, args.reviewer, accept=accept, reason=args.reason, repo=args.repo)
    return _reviewed(args, found, team.task_summary(found.task))


def _accept(parser: Parser, argv: list[str]) -> int:
    """Accept the work, and free its worker."""
    return _decide(parser, argv, accept=True)


def _reject(parser: Parser, argv: list[str]) -> int:
    """Send the task to the end of its worker's queue. The agent is told the reason."""
    return _decide(parser, argv, accept=False)
