"""`queue` and `scheduler`."""

import shlex
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from treadle.api import queue
from treadle.cli import output
from treadle.cli.actions import act
from treadle.cli.parser import Command, Parser, seconds
from treadle.cli.redraw import add_watch, watch
from treadle.journal.queue import STATES, Item
from treadle.views import team
from treadle.views.text import counted

if TYPE_CHECKING:
    from treadle.team.scheduler import Until

_ITEM = "an item's number, a task, or a run's id"


def queue_command(parser: Parser, argv: list[str]) -> int:
    """The one queue of commands, queued runs and workers' tasks.

    example: treadle queue add 'treadle run tasks/slug' --run
    """
    actions = {"add": _add, **ARRANGING, "requeue": _requeue, "clear": _clear, "set-state": _set_state}
    return act(parser, {**actions, "run": _run, "stop": _stop}, argv)


def scheduler_command(parser: Parser, argv: list[str]) -> int:
    """Start what is in the queue, within the limits. Any number of schedulers may run at once.

    example: treadle scheduler run --detach
    """
    return act(parser, {"run": _schedule, "status": _status, "stop": _stop}, argv)


def _changed(args: Namespace, items: Sequence[Item], what: str) -> int:
    lines = [f"{what} {item}" for item in items] or [f"{what} nothing"]
    return output.show(args, {"items": list(map(team.item_document, items))}, lines)


def _add(parser: Parser, argv: list[str]) -> int:
    """Queue a shell command.

    One word is shell text. Several are a program and its arguments, and our flags then come first.

    example: treadle queue add 'treadle run tasks/slug' --run
    """
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    parser.switch("--run", "if no scheduler is running, start one in the background until all is done")
    at = next((at for at, word in enumerate(argv) if word == "--" or not word.startswith("-")), len(argv))
    is_text = at < len(argv) and " " in argv[at] and all(word.startswith("--") for word in argv[at + 1 :])
    words = argv[at : at + 1] if is_text else argv[at + (argv[at : at + 1] == ["--"]) :]
    args = parser.read([*argv[:at], *(argv[at + 1 :] if is_text else ()), *(["COMMAND"] if words else ())])
    item = queue.add(words[0] if len(words) == 1 else shlex.join(words))
    if args.run and not queue.schedulers():
        queue.schedule("drained", halts=True, detach=True)
    serving = [] if args.run else [team.serving(queue.schedulers())]
    return output.show(args, {"item": team.item_document(item)}, [f"queued {item}", *serving])


def _list(parser: Parser, argv: list[str]) -> int:
    """List the items in order, or those that wait for one worker.

    example: treadle queue list clerk
    """
    parser.add_argument("worker", nargs="?", metavar="WORKER")
    add_watch(parser)
    args = parser.read(argv)
    listed = partial(queue.list_items, args.worker, repo=args.repo)
    if args.watch is not None:
        return watch(args, lambda: team.item_list(listed(), queue.schedulers()))
    items, schedulers = listed(), queue.schedulers()
    document = {"items": list(map(team.item_document, items)), "schedulers": schedulers}
    return output.show(args, document, team.item_list(items, schedulers))


def _reorder(parser: Parser, argv: list[str]) -> int:
    """Move a pending item among the commands, its worker's tasks, or its checkout's runs.

    example: treadle queue reorder 7 1
    """
    parser.add_argument("worker", nargs="?", metavar="WORKER")
    parser.add_argument("item", metavar="ITEM", help=_ITEM)
    parser.add_argument("position", type=int, metavar="POSITION", help="1 is next")
    args = parser.read(argv)
    return _changed(
        args, [queue.reorder(args.item, args.position, worker=args.worker, repo=args.repo)], "moved"
    )


def _remove(parser: Parser, argv: list[str]) -> int:
    """Take an item out. A task that was waiting is canceled.

    example: treadle queue remove 7
    """
    parser.add_argument("worker", nargs="?", metavar="WORKER")
    parser.add_argument("item", metavar="ITEM", help=_ITEM)
    args = parser.read(argv)
    return _changed(args, queue.remove(args.item, worker=args.worker, repo=args.repo), "removed")


ARRANGING: dict[str, Command] = {"list": _list, "reorder": _reorder, "remove": _remove}


def _requeue(parser: Parser, argv: list[str]) -> int:
    """Make the failed items pending again, or one item.

    example: treadle queue requeue 7
    """
    parser.add_argument("item", nargs="?", metavar="ITEM", help=_ITEM)
    parser.switch("--done", "the finished commands and runs too")
    args = parser.read(argv)
    return _changed(args, queue.requeue(args.item, done=args.done, repo=args.repo), "requeued")


def _clear(parser: Parser, argv: list[str]) -> int:
    """Take out the items that are done or have failed, with their logs.

    example: treadle queue clear --done
    """
    choice = parser.add_mutually_exclusive_group().add_argument
    for state in ("failed", "done", "pending"):
        choice(
            f"--{state}", dest="states", action="store_const", const=[state], help=f"only the {state} ones"
        )
    choice("--purge", dest="states", action="store_const", const=STATES, help="all, and stop those that run")
    choice("--item", metavar="ITEM", help=_ITEM)
    args = parser.read(argv)
    if args.item is not None:
        return _changed(args, queue.remove(args.item, repo=args.repo), "removed")
    return _changed(args, queue.clear(args.states or ("done", "failed")), "removed")


def _set_state(parser: Parser, argv: list[str]) -> int:
    """Set an item's state by hand.

    example: treadle queue set-state done --item 7
    """
    parser.add_argument("state", choices=STATES)
    parser.option("--item ITEM", _ITEM, required=True)
    args = parser.read(argv)
    return _changed(args, [queue.set_state(args.item, args.state, repo=args.repo)], f"{args.state}:")


def _run(parser: Parser, argv: list[str]) -> int:
    """Be a scheduler that ends, with exit 1, when a command fails.

    example: treadle queue run --once
    """
    parser.switch("--once", "end when nothing is running and nothing can start")
    args = _read_scheduling(parser, argv)
    return _serve(args, "drained" if args.once else "stopped", halts=True)


def _schedule(parser: Parser, argv: list[str]) -> int:
    """Be a scheduler. What it has started goes on when it ends.

    example: treadle scheduler run --detach
    """
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--once", action="store_true", help="start all that can start now, and end")
    choice("--drain", action="store_true", help="end when nothing is running and nothing can start")
    args = _read_scheduling(parser, argv)
    return _serve(args, "once" if args.once else "drained" if args.drain else "stopped", halts=False)


def _read_scheduling(parser: Parser, argv: list[str]) -> Namespace:
    help = "how often to look for runners that died and checkouts that came free (default: 1s)"
    parser.option("--interval --poll-interval DURATION", help, type=seconds, default=1)
    parser.switch("--detach", "run in the background")
    return parser.read(argv)


def _serve(args: Namespace, until: "Until", halts: bool) -> int:
    say = partial(output.stamped, args)
    if until == "stopped" and args.interval and not args.detach:
        say("serving the queue. Ctrl-C ends that; to stop an item too: treadle queue stop ITEM")
    served = queue.schedule(until, interval=args.interval, halts=halts, detach=args.detach, say=say)
    if args.detach:
        text = f"It runs in the background. Log: {queue.scheduler_log()}\nTo end it: treadle scheduler stop"
    else:
        text = f"{len(served.started)} started, {len(served.failed)} failed. Next: treadle queue list"
    return output.show(args, served, [text], int(bool(served.failed) and (halts or until == "drained")))


def _status(parser: Parser, argv: list[str]) -> int:
    """Count the schedulers, and the items in each state.

    example: treadle scheduler status
    """
    args, counts, schedulers = parser.read(argv), queue.counts(), queue.schedulers()
    return output.show(
        args, {"queue": counts, "schedulers": schedulers}, team.queue_status(counts, schedulers)
    )


def _stop(parser: Parser, argv: list[str]) -> int:
    """End every scheduler, and let running items finish. With ITEM, stop only that.

    example: treadle scheduler stop
    """
    parser.add_argument("item", nargs="?", metavar="ITEM", help=_ITEM)
    args = parser.read(argv)
    if args.item is not None:
        item = queue.stop_item(args.item, repo=args.repo)
        return _changed(args, [item], f"{item.reason or item.state}:")
    stopped, running = queue.stop_schedulers(), queue.counts()["running"]
    lines = [f"Stopped {counted(stopped, 'scheduler')}."]
    if running:
        lines.append(f"Still running: {counted(running, 'item')}. To stop one: treadle queue stop ITEM")
    return output.show(args, {"stopped": stopped, "running": running}, lines)
