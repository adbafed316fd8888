"""The commands that look at runs, and `stop`."""

import json
import sys
from argparse import Namespace

from treadle.api import look
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.journal.records import RunStatus
from treadle.views import documents, runs


def show_status(run: RunStatus, args: Namespace) -> None:
    if args.json:
        output.document(documents.plain(run))
    else:
        output.lines(runs.status(run))


def status_command(argv: list[str]) -> int:
    """Show a run: each step's state and proof, any failure, and what to type next.

    example: treadle status --json
    """
    parser = Parser("status", status_command.__doc__)
    parser.run()
    args = parser.read(argv)
    show_status(look.status(args.run, repo=args.repo), args)
    return 0


def stop_command(argv: list[str]) -> int:
    """Stop a run, and wait until it has ended. Its work is kept, and it can be resumed.

    example: treadle stop k3f9x2
    """
    parser = Parser("stop", stop_command.__doc__)
    parser.run()
    args = parser.read(argv)
    show_status(look.stop(args.run, repo=args.repo), args)
    return 0


def list_command(argv: list[str]) -> int:
    """List the runs of every repository, newest first.

    example: treadle list --plan tasks/slug
    """
    parser = Parser("list", list_command.__doc__)
    parser.add_argument("--plan", help="only the runs of this plan")
    parser.add_argument(
        "steps_of", nargs="?", metavar="PLAN", help="list this plan's steps instead, by phase"
    )
    parser.switch("--all", "closed runs too")
    parser.switch("--events", "add each run's last event")
    args = parser.read(argv)
    if args.steps_of:
        from treadle.cli.plans import list_steps

        return list_steps(args.steps_of, args)
    found = look.list_runs(plan=args.plan, closed=args.all)
    last = {event.run: event for event in next(look.events(everywhere=True))} if args.events else {}
    if args.json:
        listed = documents.run_list(found)
        output.document(
            [run | {"last_event": documents.plain(last.get(run["id"]))} for run in listed] if last else listed
        )
    else:
        output.lines(runs.run_list(found))
        output.lines(runs.event_line(last[run.id], with_run=True) for run in found if run.id in last)
    return 0


def logs_command(argv: list[str]) -> int:
    """Show what the agents and the checks printed.

    example: treadle logs k3f9x2 slugify --follow
    """
    parser = Parser("logs", logs_command.__doc__)
    add_run_and_step(parser)
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the run ends")
    args = parser.read(argv)
    pieces = look.logs(args.run, args.step or args.step_flag, repo=args.repo, follow=args.follow)
    if args.json:
        texts: dict[str, str] = {}
        for step, text in pieces:
            texts[step] = texts.get(step, "") + text
        output.document([{"step": step, "content": text} for step, text in texts.items()])
        return 0
    last = None
    for step, text in pieces:
        if not output.write(text if step == last else f"{chr(10) if last else ''}##### {step}\n{text}"):
            break
        last = step
    return 0


def events_command(argv: list[str]) -> int:
    """Show what happened in a run, in order.

    example: treadle events --severity warning --follow
    """
    parser = Parser("events", events_command.__doc__)
    parser.run()
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the run ends")
    parser.add_argument("--tail", type=int, metavar="N", help="only the last N of the events so far")
    parser.add_argument("--from", dest="since", choices=("start", "current"), help="current: only new events")
    parser.add_argument("--type", help="only this type, such as step.passed, or this family, such as control")
    parser.add_argument("--severity", choices=("info", "warning", "error"))
    parser.switch("--global", "the events of every run", dest="everywhere")
    args = parser.read(argv)
    opened = False
    for number, batch in enumerate(
        look.events(args.run, repo=args.repo, everywhere=args.everywhere, follow=args.follow)
    ):
        batch = [
            event
            for event in batch
            if args.type in (None, event.type, event.type.partition(".")[0])
            and args.severity in (None, event.severity)
        ]
        batch = [] if args.since == "current" and not number else batch
        for event in batch[-args.tail :] if args.tail and not number else batch:
            # JSON is one array, written an event to a line so that it can be read as it comes.
            line = f"{',' if opened else '['}{json.dumps(event._asdict())}" if args.json else None
            if not output.lines([line or runs.event_line(event, with_run=args.everywhere)]):
                return 0
            opened = True
    output.lines(["]" if opened else "[]"] if args.json else [])
    return 0


def diff_command(argv: list[str]) -> int:
    """Show the changes of a run, of one of its steps, or of one attempt at a step.

    example: treadle diff k3f9x2 slugify --attempt 1
    """
    from treadle.api.diff import diff

    parser = Parser("diff", diff_command.__doc__)
    add_run_and_step(parser)
    parser.add_argument("--attempt", type=int, metavar="N", help="what the step's Nth attempt left")
    parser.switch("--stat", "only the files, and how much of each")
    args = parser.read(argv)
    patch = diff(args.run, args.step or args.step_flag, attempt=args.attempt, stat=args.stat, repo=args.repo)
    if args.json:
        output.document({"diff": patch})
    else:
        output.write(patch, raw=not sys.stdout.isatty())  # exact in a pipe, so that `git apply` takes it
    return 0


def add_run_and_step(parser: Parser) -> None:
    parser.run()
    parser.add_argument("step", nargs="?", metavar="STEP", help="only this step")
    parser.add_argument("--step", dest="step_flag", metavar="STEP", help="the same")
