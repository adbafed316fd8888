"""Bare `treadle`, and the commands that go with a fleet of runs."""

from argparse import Namespace

from treadle.api import fleet, look, queue
from treadle.cli import output
from treadle.cli.look import show_status
from treadle.cli.parser import Parser, seconds
from treadle.cli.redraw import add_watch, watch
from treadle.views import documents, fleet as views, runs, team

#: The kinds of liveness that each flag selects.
_KINDS = {"running": ("running", "waiting", "stalled"), "dead": ("dead", "finished"), "stalled": ("stalled",)}
_GUIDE = """\
You can hand coding work to treadle, which runs it in the background, on a branch and worktree of its own.

- See the pipelines: treadle launch --list. See one's inputs: treadle launch NAME --help.
- Start one: treadle launch local --plan FILE --print-id-only (or --instructions TEXT). Its agents see only
  that text and the committed code, so make the plan stand alone. Independent plans can run side by side.
- Look: treadle --here --json for all runs, and treadle status ID --json for one. To wait, use launch --wait.
- A run that is blocked or failed has "stage", "bail_class" and "bail_detail", and "next" is the command to
  type. Read treadle logs ID, fix the cause in its "workdir", and go on with treadle resume ID --detach.
- A boss halts when its child does. Ask the user which applies: resume CHILD, ack CHILD (they have landed it)
  or skip CHILD (plan again). Then resume the boss.
- Only when the user says so: treadle land ID, treadle approve ID, or treadle rm ID.
- Exits: 0 passed, 1 failed, 2 bad input and nothing started, 3 a person is needed, 130 stopped."""


def fleet_command(parser: Parser, argv: list[str]) -> int:
    """Show the runs of every repository. Bare `treadle` does the same.

    example: treadle fleet --here --running --watch
    """
    parser.run()
    parser.switch("--here", "only this repository's")
    for kind in _KINDS:
        parser.switch(f"--{kind}", f"those that are {kind}" + ", or have finished" * (kind == "dead"))
    parser.option("--pipeline NAME")
    parser.option("--since AGE", "those that began within this time, like 5m", type=seconds)
    help = "those active lately, closed ones too"
    parser.option("--recent HOURS", help, nargs="?", type=float, const=24)
    add_watch(parser)
    args = parser.read(argv)
    if args.watch is not None:
        return watch(args, lambda: _lines(args))
    if args.run:
        show_status(look.status(args.run, repo=args.repo), args)
    elif args.json:
        members = _members(args)
        rows = documents.run_list(member.run for member in members)
        listed = [row | {"liveness": member.liveness} for row, member in zip(rows, members, strict=True)]
        output.document({"gremlins": listed, "queue": queue.counts()})
    else:
        output.lines(_lines(args))
    return 0


def _lines(args: Namespace) -> list[str]:
    if args.run:
        return list(runs.status(look.status(args.run, repo=args.repo)))
    members, counts = _members(args), queue.counts()
    if counts["pending"] or counts["running"] or counts["failed"]:
        return [*views.lines(members), "", *team.queue_status(counts, queue.schedulers())]
    return views.lines(members) if members or look.headlines(closed=True) else [views.FIRST_USE]


def _members(args: Namespace) -> list[fleet.Member]:
    return fleet.fleet(
        here=args.here,
        kinds=tuple(kind for flag, kinds in _KINDS.items() if getattr(args, flag) for kind in kinds),
        pipeline=args.pipeline,
        since=args.since,
        recent=args.recent and args.recent * 3600,
        repo=args.repo,
    )


def prompt_for_assistant_command(parser: Parser, argv: list[str]) -> int:
    """Print a guide that lets a coding assistant drive treadle for you.

    example: treadle prompt-for-assistant >> AGENTS.md
    """
    args = parser.read(argv)
    return output.show(args, {"prompt": _GUIDE}, [_GUIDE])
