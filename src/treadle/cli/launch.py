"""`launch`."""

import sys

from treadle.api import look
from treadle.api.detach import detach
from treadle.api.pipelines import list_pipelines
from treadle.cli import output
from treadle.cli.flags import add_run_flags, run_options
from treadle.cli.inputs import gathered, named_repo
from treadle.cli.look import show_status
from treadle.cli.parser import Parser
from treadle.cli.run import EXITS, show_detached, start, trusting
from treadle.cli.terminals import check_terminal
from treadle.plan.errors import Problem, Refused
from treadle.views import documents
from treadle.views.text import table


def launch_command(argv: list[str]) -> int:
    """Start a pipeline in the background, in a worktree and on a branch of its own. Its inputs are flags.

    example: treadle launch local --instructions 'Add a --quiet flag'
    """
    parser = Parser("launch", launch_command.__doc__)
    parser.add_argument("name", nargs="?", metavar="PIPELINE", help="a name from --list, or a file")
    parser.add_argument("--pipeline", help="the same")
    parser.switch("--list", "list the pipelines, with their inputs")
    parser.switch("--wait", "return when the run has ended, with its exit")
    parser.switch("--print-id", "print only the run's id on standard output")
    parser.switch("--print-id-only", "print nothing else at all")
    add_run_flags(parser)
    parser.set_defaults(run=None)
    if argv and not argv[0].startswith("-"):  # a name is a pipeline's here, even if a folder has it too
        named = list_pipelines(argv[0], repo=named_repo(argv))[0]
        argv, parser.epilog = [named.source, *argv[1:]], f"inputs of {named.name}: {' '.join(named.inputs)}"
    args = parser.read(gathered(argv))
    if args.list:
        found = list_pipelines(repo=args.repo)
        rows = [[one.name, " ".join(one.inputs), one.description or one.source] for one in found]
        output.document(documents.plain(found)) if args.json else output.lines(table(rows))
        return 0
    if not (name := args.pipeline or args.name):
        raise Refused(Problem("no pipeline was named", "see them: treadle launch --list"))
    plan = [list_pipelines(name, repo=args.repo)[0].source]
    if args.dry_run or args.queue:
        return start(plan, args)
    check_terminal(args)
    run = trusting(lambda: detach(plan, **run_options(args)), args)
    quiet = args.print_id or args.print_id_only
    if quiet:
        output.lines([run.id])
        output.lines([f"run {run.id} has the worktree {run.workdir}"] * (not args.print_id_only), sys.stderr)
    elif not (args.wait and args.json):
        show_detached(run, args)
    if not args.wait:
        return 0
    run = look.wait(run.id)
    if not quiet:
        show_status(run, args)
    return EXITS.get(run.state, 0)
