"""`steer`, `amend`, `control` and `watch`."""

import os
import sys
import time
from argparse import Namespace

from treadle.api import control
from treadle.cli import output
from treadle.cli.parser import RUN_HELP, Parser
from treadle.formats.amounts import age
from treadle.plan.detail import Detail
from treadle.plan.errors import Problem, Refused
from treadle.views import documents


def steer_command(argv: list[str]) -> int:
    """Interrupt the agent, and have it go on in the same conversation with your text.

    example: treadle steer "Use the parser that is there already"
    """
    parser = Parser("steer", steer_command.__doc__)
    parser.run()
    parser.add_argument("text", metavar="TEXT")
    parser.add_argument("--step", help="which, where several are running")
    parser.add_argument("--author")
    args = parser.read(argv)
    request = control.steer(args.run, args.text, step=args.step, author=args.author, repo=args.repo)
    return _show(request, args, [f"Steered {request.step}."])


def amend_command(argv: list[str]) -> int:
    """Add checks to a step or drop some, for this run. With neither, show its contract.

    example: treadle amend 02 --add-command "make lint" --reason "style counts"
    """
    parser = Parser("amend", amend_command.__doc__)
    parser.add_argument("run", nargs="?", metavar="RUN", help=RUN_HELP)
    parser.add_argument("step", metavar="STEP")
    parser.repo()
    edits = {
        "--add-file": ("PATH", "a file that must exist"),
        "--add-command": ("COMMAND", "a shell command that must pass"),
        "--add-path": ("PATH", "a path for changed_paths_only"),
        "--drop": ("CLAUSE", "drop a whole clause; the proof is then edited-checks"),
    }
    for flag, (name, help) in edits.items():
        parser.add_argument(flag, action="append", default=[], metavar=name, help=help)
    parser.switch("--confirm", "needed with --drop")
    parser.switch("--persist", "edit the step's file too")
    parser.add_argument("--reason", default="")
    parser.add_argument("--author")
    args = parser.read(argv)
    given = {key: getattr(args, key) for key in ("add_file", "add_command", "add_path", "drop")}
    if args.drop and not args.confirm:
        raise Refused(Problem("dropping a clause weakens the step's proof", "add --confirm"))
    if any(given.values()) or args.reason:
        how = {key: getattr(args, key) for key in ("reason", "persist", "author", "repo")}
        found = control.amend(args.run, args.step, **given, **how)
    else:
        found = control.contract(args.run, args.step, repo=args.repo)
    lines = [f"{'+' if check in found.added else ' '} {check}" for check in found.checks]
    lines += [f"- {check}" for check in found.dropped]
    lines += [f"{one.time} {one.author}, {one.timing}: {one.text} ({one.reason})" for one in found.amendments]
    return _show(found, args, lines or [f"{found.step} has no checks"])


def view_command(argv: list[str]) -> int:
    """Change how much a live run shows in its terminal.

    example: treadle view --log-mode studio --diff full
    """
    parser = Parser("view", view_command.__doc__)
    parser.run()
    parser.detail()
    args = parser.read(argv)
    given = {key: value for key in Detail._fields if (value := getattr(args, key))}
    request = control.set_detail(args.run, repo=args.repo, **given)
    return _show(request, args, [f"It now shows: {request.text}"])


def watch_command(argv: list[str]) -> int:
    """Follow runs full-screen, with keys to approve, reject, steer and stop. Closing it touches no run.
    Off a terminal, or with any flag but --repo, print a line on a run's health until it ends.

    example: treadle watch
    example: treadle watch --interval 60 --require-running
    """
    parser = Parser("watch", watch_command.__doc__)
    parser.run()
    parser.switch("--once", "only one line")
    parser.add_argument(
        "--interval", "--every", type=duration, default=900, metavar="SECONDS", help="or like 10m"
    )
    parser.add_argument("--for", dest="limit", type=duration, default=float("inf"), metavar="DURATION")
    parser.switch("--require-running", "exit 1 if its runner is down and it has not passed")
    parser.switch("--require-progress", "exit 1 if no file has changed for --progress-timeout")
    parser.add_argument(
        "--progress-timeout", type=duration, default=3600, metavar="DURATION", help="(default: 60m)"
    )
    args = parser.read(argv)
    flagged = any(word.startswith("--") and not word.startswith("--repo") for word in argv)
    if flagged or not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        return _health_lines(args)
    from treadle.views.watch.app import watch

    watch(args.run, args.repo)
    return 0


def _health_lines(args: Namespace) -> int:
    from treadle.api.health import health
    from treadle.api.workspaces import keep_sample

    end, samples = time.monotonic() + args.limit, list[dict[str, object]]()
    while True:
        now = health(args.run, repo=args.repo)
        flags = {
            "runtime_unhealthy": now.state == "interrupted"
            and (args.require_running or args.require_progress),
            "not_running": args.require_running and now.runner == "DOWN" and now.state != "passed",
            "progress_stale": args.require_progress and (now.quiet_seconds or 0) >= args.progress_timeout,
        }
        raised = [flag for flag, holds in flags.items() if holds]
        samples.append(now._asdict() | {"flags": raised})
        keep_sample(now.run, samples[-1])
        quiet = "?" if now.quiet_seconds is None else f"{now.quiet_seconds // 60}min"
        line = f"WATCH {now.time[11:16]}Z runner={now.runner} prompt={now.prompt or 'none'} quiet={quiet}"
        output.lines(
            []
            if args.json
            else [" ".join([line, f"repos={now.repos} dirty={now.dirty} commits={now.commits}", *raised])]
        )
        is_over = now.runner == "DOWN" and now.state != "queued"
        if raised or args.once or is_over or time.monotonic() >= end:
            break
        time.sleep(max(0, min(args.interval, end - time.monotonic())))
    if args.json:
        output.document(samples[0] if args.once else samples)
    return int(bool(raised))


def duration(text: str) -> float:
    return float(text) if text.replace(".", "", 1).isdigit() else age(text)


def _show(record: object, args: Namespace, lines: list[str]) -> int:
    if args.json:
        output.document(documents.plain(record))
    else:
        output.lines(lines)
    return 0
