"""`task`."""

from argparse import Namespace

from treadle.api import tasks
from treadle.cli import output
from treadle.cli.actions import act
from treadle.cli.parser import Parser
from treadle.journal.tasks import TaskStatus
from treadle.views import team


def task_command(parser: Parser, argv: list[str]) -> int:
    """Workers' tasks. A task is a work order in the repository, and its file's name is its id.

    example: treadle task assign clerk tasks/late-fees.md
    """
    giving = {"assign": _assign, "enqueue": _enqueue, "list": _list, "show": _show}
    return act(parser, giving | {"retry": _retry, "cancel": _cancel, "queue": _queue}, argv)


def _report(args: Namespace, task: TaskStatus) -> int:
    return output.show(args, {"task": team.task_document(task)}, team.task_summary(task))


def _give(parser: Parser, argv: list[str], enqueue: bool) -> int:
    parser.add_argument("worker", metavar="WORKER")
    parser.add_argument("file", metavar="FILE", help="it is read now; later edits do not count")
    args = parser.read(argv)
    return _report(args, tasks.assign(args.worker, args.file, enqueue=enqueue, repo=args.repo))


def _assign(parser: Parser, argv: list[str]) -> int:
    """Make it the worker's task, for `worker start`. If the worker has one, queue it.

    example: treadle task assign clerk tasks/late-fees.md
    """
    return _give(parser, argv, enqueue=False)


def _enqueue(parser: Parser, argv: list[str]) -> int:
    """Add it to the worker's queue, for a scheduler.

    example: treadle task enqueue clerk tasks/late-fees.md
    """
    return _give(parser, argv, enqueue=True)


def _list(parser: Parser, argv: list[str]) -> int:
    """List the project's tasks, oldest first.

    example: treadle task list --worker clerk
    """
    parser.option("--worker", "only this worker's")
    args = parser.read(argv)
    found = tasks.list_tasks(args.worker, repo=args.repo)
    if args.json:
        output.document({"tasks": list(map(team.task_document, found))})
    else:
        output.lines(team.task_list(found))
    return 0


def _named(parser: Parser, argv: list[str]) -> Namespace:
    parser.add_argument("task", metavar="TASK")
    return parser.read(argv)


def _show(parser: Parser, argv: list[str]) -> int:
    """Show a task's text, and all that has happened to it.

    example: treadle task show late-fees
    """
    args = _named(parser, argv)
    found = tasks.show(args.task, repo=args.repo)
    history = [{"time": entry.time, "phase": entry.kind, **entry.value} for entry in found.history]
    document = {"task": team.task_document(found.task), "text": found.text, "history": history}
    return output.show(args, document, team.task_detail(found))


def _retry(parser: Parser, argv: list[str]) -> int:
    """Go on with a task that failed, blocked or was paused.

    example: treadle task retry late-fees --agent claude
    """
    from treadle.api.workers import retry
    from treadle.cli.workers import add_start_flags, attend

    add_start_flags(parser)
    args = _named(parser, argv)
    code = attend(retry(args.task, runtime=args.runtime, repo=args.repo), args)
    return _report(args, tasks.show(args.task, repo=args.repo).task) or code


def _cancel(parser: Parser, argv: list[str]) -> int:
    """Stop a task, or take it out of the queue. Unfinished work is cleared, and kept under a ref.

    example: treadle task cancel late-fees
    """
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

    return act(parser, ARRANGING, argv)
