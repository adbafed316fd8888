"""`land`."""

from functools import partial

import treadle
from treadle.api import look
from treadle.api.pull_request import open_pull_request
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.journal.records import plain
from treadle.views.markdown import steps_table
from treadle.views.text import counted


def land_command(parser: Parser, argv: list[str]) -> int:
    """Bring a pipeline's or a --worktree run into the current branch, or merge its pull request.

    If the branch has moved, the checks run again first.

    example: treadle land k3f9x2 --squash
    """
    parser.run()
    ways = parser.add_mutually_exclusive_group().add_argument
    ways("--squash", dest="way", action="store_const", const="squash", help="as one commit")
    ways("--ff", dest="way", action="store_const", const="ff", help="only if the branch has not moved")
    ways("--pr", action="store_true", help="push it, and open a pull request")
    parser.option("--into DIR", "land in this checkout of the repository")
    parser.switch("--force", "let a run go though its pull request was closed")
    args = parser.read(argv)
    if args.pr:
        run = look.status(args.run, repo=args.repo)
        body = f"Made by treadle, in run `{run.id}`. {steps_table(run)}"
        url = open_pull_request(run.id, body=body, repo=args.repo)
        return output.show(args, {"id": run.id, "url": url}, [url])
    how = {"way": args.way, "force": args.force, "into": args.into, "repo": args.repo}
    run, commits, notes = treadle.land(
        args.run, on_output=partial(output.write, to=output.aside(args)), **how
    )
    if notes or not (run.branch or commits):
        lines = [f"Run {run.id} is landed.", *notes]
    else:
        lines = [f"Run {run.id} has landed on {run.branch or 'HEAD'}: {counted(len(commits), 'commit')}."]
    return output.show(args, plain(run) | {"landed": commits, "notes": notes}, lines)
