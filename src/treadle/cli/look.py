"""The commands that look at runs, and `stop`."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import chain

import treadle
from treadle.api import look
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.journal.records import Event, RunStatus, plain
from treadle.views import documents, runs
from treadle.views.text import table

EXITS = {"passed": 0, "failed": 1, "blocked": 3, "waiting": 3, "stopped": 130, "interrupted": 130}


def show_status(run: RunStatus, args: Namespace, code: int = 0) -> int:
    return output.show(args, run, runs.status(run), code)


def status_command(parser: Parser, argv: list[str]) -> int:
    """Show a run: each step's state and proof, any failure, and what to type next.

    example: treadle status --json
    """
    parser.run()
    args = parser.read(argv)
    return show_status(look.status(args.run, repo=args.repo), args)


def stop_command(parser: Parser, argv: list[str]) -> int:
    """Stop a run, and wait until it has ended. Its work is kept, and it can be resumed.

    example: treadle stop k3f9x2
    """
    parser.run()
    args = parser.read(argv)
    return show_status(treadle.stop(args.run, repo=args.repo), args)


def list_command(parser: Parser, argv: list[str]) -> int:
    """List the runs of every repository, newest first.

    example: treadle list --plan tasks/slug
    """
    parser.add_argument(
        "steps_of", nargs="?", metavar="PLAN", help="list this plan's steps instead, by phase"
    )
    parser.option("--packet DIR", "where PLAN is a workspace: the packet in it")
    parser.option("--plan", "only the runs of this plan or workspace")
    parser.switch("--all", "closed runs too")
    parser.switch("--events", "add each run's last event")
    args = parser.read(argv)
    if args.steps_of or args.packet:
        from treadle.cli.plans import list_steps

        return list_steps(args)
    last = {event.run: event for event in next(look.events(everywhere=True))} if args.events else {}
    if args.json:
        listed = documents.run_list(look.list_runs(plan=args.plan, closed=args.all))
        output.document(
            [run | {"last_event": plain(last.get(run["id"]))} for run in listed] if last else listed
        )
    else:
        found = look.headlines(plan=args.plan, closed=args.all)
        output.lines(runs.run_list(found))
        output.lines(runs.event_line(last[run.id], with_run=True) for run in found if run.id in last)
    return 0


def log_command(parser: Parser, argv: list[str]) -> int:
    """Follow a run's logs until it ends.

    example: treadle log k3f9x2
    """
    return logs_command(parser, [*argv, "--follow"])


def logs_command(parser: Parser, argv: list[str]) -> int:
    """Show what the agents and the checks printed.

    example: treadle logs k3f9x2 slugify --follow
    """
    parser.run_and_step()
    parser.switch("-f --follow", "go on until the run ends")
    args = parser.read(argv)
    pieces = look.logs(args.run, args.step or args.step_flag, repo=args.repo, follow=args.follow)
    if args.json:
        texts: dict[str, str] = {}
        for step, text in pieces:
            texts[step] = texts.get(step, "") + text
        output.document([{"step": step, "content": text} for step, text in texts.items()])
    else:
        show_logs(pieces)
    return 0


def show_logs(pieces: Iterable[tuple[str, str]]) -> None:
    last = None
    for step, text in pieces:
        if not output.write(text if step == last else f"{chr(10) if last else ''}##### {step}\n{text}"):
            break
        last = step


def events_command(parser: Parser, argv: list[str]) -> int:
    """Show what happened in a run, in order.

    example: treadle events --severity warning --follow
    """
    parser.run()
    parser.switch("-f --follow", "go on until the run ends")
    parser.option("--tail N", "only the last N of the events so far", type=int)
    parser.option("--from", "current: only new events", dest="since", choices=("start", "current"))
    parser.option("--type", "only this type, such as step.passed, or this family, such as control")
    parser.option("--severity", choices=("info", "warning", "error"))
    parser.switch("--global", "the events of every run", dest="everywhere")
    args = parser.read(argv)
    opened = False
    for event in _chosen(args):
        # JSON is one array, written an event to a line so that it can be read as it comes.
        line = f"{',' if opened else '['}{json.dumps(event._asdict())}" if args.json else None
        if not output.lines([line or runs.event_line(event, with_run=args.everywhere)]):
            return 0
        opened = True
    output.lines(["]" if opened else "[]"] if args.json else [])
    return 0


def _chosen(args: Namespace) -> Iterator[Event]:
    def fits(event: Event) -> bool:
        of_type = args.type in (None, event.type, event.type.partition(".")[0])
        return of_type and args.severity in (None, event.severity)

    batches = look.events(args.run, repo=args.repo, everywhere=args.everywhere, follow=args.follow)
    so_far = list(filter(fits, next(batches)))
    yield from [] if args.since == "current" else so_far[-(args.tail or 0) :]
    yield from filter(fits, chain.from_iterable(batches))


def diff_command(parser: Parser, argv: list[str]) -> int:
    """Show the changes of a run, of one of its steps, or of one attempt at a step.

    example: treadle diff k3f9x2 slugify --attempt 1
    """
    parser.run_and_step()
    parser.option("--attempt N", "what the step's Nth attempt left", type=int)
    parser.switch("--stat", "only the files, and how much of each")
    args = parser.read(argv)
    step = args.step or args.step_flag
    patch = treadle.diff(args.run, step, attempt=args.attempt, stat=args.stat, repo=args.repo)
    if args.json:
        output.document({"diff": patch})
    else:
        output.write(patch, raw=not sys.stdout.isatty())  # exact in a pipe, so that `git apply` takes it
    return 0


def artifacts_command(parser: Parser, argv: list[str]) -> int:
    """List a run's artifacts, or those that a pipeline declares.

    example: treadle artifacts k3f9x2
    """
    parser.run()
    args = parser.read(argv)
    found = treadle.artifacts(args.run, repo=args.repo)
    rows = [[one.key, one.path or one.uri, one.stage or ""] for one in found]
    return output.show(args, found, table(rows) or ["It has none."])
