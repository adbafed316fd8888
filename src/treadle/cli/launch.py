"""`launch`."""

import sys

from treadle.api import live
from treadle.api.detach import detach
from treadle.api.pipelines import list_pipelines
from treadle.cli import output
from treadle.cli.flags import add_run_flags, run_options
from treadle.cli.inputs import gathered, named_repo
from treadle.cli.look import EXITS, show_status
from treadle.cli.parser import Parser
from treadle.cli.run import show_detached, start, trusting
from treadle.cli.window import check_window, open_window
from treadle.plan.errors import Problem, Refused
from treadle.views.text import table


def launch_command(parser: Parser, argv: list[str]) -> int:
    """Start a pipeline in the background, in a worktree and on a branch of its own. Its inputs are flags.

    example: treadle launch local --instructions 'Add a --quiet flag'
    """
    parser.add_argument("name", nargs="?", metavar="PIPELINE", help="a name from --list, or a file")
    parser.option("--pipeline", "the same")
    parser.switch("--list", "list the pipelines, with their inputs")
    parser.switch("--wait", "return when the run has ended, with its exit")
    parser.switch("--print-id", "print only the run's id on standard output")
    parser.switch("--print-id-only", "print nothing else at all")
    parser.repo()
    add_run_flags(parser)
    parser.set_defaults(run=None)
    if argv and not argv[0].startswith("-"):  # a name is a pipeline's here, even if a folder has it too
        named = list_pipelines(argv[0], repo=named_repo(argv))[0]
        argv, parser.epilog = [named.source, *argv[1:]], f"inputs of {named.name}: {' '.join(named.inputs)}"
    args = parser.read(gathered(argv))
    if args.list:
        found = list_pipelines(repo=args.repo)
        rows = [[one.name, " ".join(one.inputs), one.description or one.source] for one in found]
        return output.show(args, found, table(rows))
    if not (name := args.pipeline or args.name):
        raise Refused(Problem("no pipeline was named", "see them: treadle launch --list"))
    plan = [list_pipelines(name, repo=args.repo)[0].source]
    if args.dry_run or args.queue:
        return start(plan, args)
    check_window(args)
    run = trusting(lambda: detach(plan, **run_options(args)), args)
    quiet = args.print_id or args.print_id_only
    if quiet:
        output.lines([run.id])
        output.lines([f"run {run.id} has the worktree {run.workdir}"] * (not args.print_id_only), sys.stderr)
    if quiet or (args.wait and args.json):
        open_window(run.id, args)
    else:
        show_detached(run, args)
    if not args.wait:
        return 0
    run = live.wait(run.id)
    if not quiet:
        show_status(run, args)
    return EXITS.get(run.state, 0)
