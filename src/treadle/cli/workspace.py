"""`workspace` and `start`."""

from argparse import Namespace

from treadle.api import workspaces
from treadle.cli import output
from treadle.cli.flags import add_run_flags
from treadle.cli.parser import Parser
from treadle.cli.run import start
from treadle.cli.workspace_words import in_workspace
from treadle.plan.errors import Problem, Refused
from treadle.views import documents
from treadle.views.text import counted, table

_HELP = "its manifest or its id (default: the one that the current folder belongs to)"


def workspace_command(argv: list[str]) -> int:
    """Make and check the private clones in which a packet runs.

    plan: what prepare would make. prepare: clone, or fast-forward. doctor: whether it can be started.
    import-state: count the prompts that a packet has completed elsewhere. list: all that are prepared.
    start, status, watch and stop are the commands of those names.

    example: treadle workspace prepare garden.yaml
    """
    parser = Parser("workspace", workspace_command.__doc__)
    parser.add_argument("action", choices=("plan", "prepare", "doctor", "import-state", "list"))
    parser.add_argument("name", nargs="?", metavar="WORKSPACE", help=_HELP)
    parser.add_argument("packet", nargs="?", metavar="PACKET", help="import-state: the packet's own folder")
    parser.add_argument(
        "--source", metavar="FILE", help="import-state: a progress.log that is somewhere else"
    )
    args = parser.read(argv)
    if (args.action == "import-state") != bool(args.packet) or (args.source and not args.packet):
        raise Refused(
            Problem("import-state needs PACKET, and only it takes one", "see: treadle workspace --help")
        )
    if args.action == "doctor":
        found = workspaces.check_workspace(args.name)
        _show(args, documents.plain(found), table([[c.status, c.id, c.summary] for c in found.checks]))
        return 0 if found.ready else 2
    if args.action == "import-state":
        done = workspaces.import_state(args.name, args.packet, source=args.source)
        return _show(args, {"imported": done}, [f"Imported {counted(len(done), 'prompt')}: {' '.join(done)}"])
    if args.action == "list":
        rows = [
            {"id": space.id, "run": run and run.id, "state": run and run.state, "root": space.root}
            for space, run in workspaces.list_workspaces()
        ]
        lines = table([[str(cell or "-") for cell in row.values()] for row in rows])
        return _show(args, rows, lines or ["No workspace is prepared. Next: treadle workspace prepare FILE"])
    plan = workspaces.plan_workspace(args.name)
    lines = table(
        [[name, r["path"], f"{r['ref']} of {r['from']}"] for name, r in plan["repositories"].items()]
    )
    lines += [f"artifact {name}: {path}" for name, path in plan["artifacts"].items()]
    if args.action == "plan":
        return _show(args, plan, [*lines, f"Next: treadle workspace prepare {plan['manifest']}"])
    space = workspaces.prepare_workspace(args.name)
    then = f"Next: treadle start {space.id}{'' if space.packet else ' --packet DIR'}"
    return _show(args, plan | {"commits": space.commits}, [*lines, then])


def start_command(argv: list[str]) -> int:
    """Run a workspace's packet in its clones, in the background.

    example: treadle start garden --remaining
    """
    parser = Parser("start", start_command.__doc__)
    parser.add_argument("words", nargs="*", metavar="WORKSPACE [STEP]", help=f"{_HELP}, and any steps to run")
    parser.add_argument("--packet", metavar="DIR", help="(default: the one that its manifest names)")
    add_run_flags(parser)
    parser.set_defaults(detach=True, run=None)
    args = parser.read(argv)
    packet, *steps = in_workspace(args.words, args, must=True)
    args.only = steps or None
    if not args.dry_run:
        workspaces.ready_workspace(args.manifest)
    return start([packet], args)


def _show(args: Namespace, document: object, lines: list[str]) -> int:
    if args.json:
        output.document(document)
    else:
        output.lines(lines)
    return 0
