"""`watch`."""

import os
import sys
import time
from argparse import Namespace

from treadle.api.health import Health, health, keep_sample
from treadle.cli import output
from treadle.cli.parser import Parser, seconds


def watch_command(parser: Parser, argv: list[str]) -> int:
    """Follow runs full-screen, with keys to approve, reject, steer and stop. Closing it touches no run.
    Off a terminal, or with any flag but --repo, print a line on a run's health until it ends.

    example: treadle watch
    example: treadle watch --interval 60 --require-running
    """
    parser.run()
    parser.switch("--once", "only one line")
    parser.option("--interval --every SECONDS", "or like 10m", type=seconds, default=900)
    parser.option("--for DURATION", dest="limit", type=seconds, default=float("inf"))
    parser.switch("--require-running", "exit 1 if its runner is down and it has not passed")
    parser.switch("--require-progress", "exit 1 if no file has changed for --progress-timeout")
    parser.option("--progress-timeout DURATION", "(default: 60m)", type=seconds, default=3600)
    args = parser.read(argv)
    flagged = any(word.startswith("--") and not word.startswith("--repo") for word in argv)
    if flagged or not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        return _health_lines(args)
    from treadle.views.watch.app import watch

    watch(args.run, args.repo)
    return 0


def _health_lines(args: Namespace) -> int:
    end, samples = time.monotonic() + args.limit, list[dict[str, object]]()
    while True:
        now = health(args.run, repo=args.repo)
        alarms = _alarms(now, args)
        samples.append(now._asdict() | {"flags": alarms})
        keep_sample(now.run, samples[-1])
        if not args.json:
            output.lines([" ".join([str(now), *alarms])])
        is_over = now.runner == "DOWN" and now.state != "queued"
        if alarms or args.once or is_over or time.monotonic() >= end:
            return output.show(args, samples[0] if args.once else samples, [], int(bool(alarms)))
        time.sleep(max(0, min(args.interval, end - time.monotonic())))


def _alarms(now: Health, args: Namespace) -> list[str]:
    alarms = {
        "runtime_unhealthy": now.state == "interrupted" and (args.require_running or args.require_progress),
        "not_running": args.require_running and now.runner == "DOWN" and now.state != "passed",
        "progress_stale": args.require_progress and (now.quiet_seconds or 0) >= args.progress_timeout,
    }
    return [name for name, holds in alarms.items() if holds]
