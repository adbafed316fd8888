"""`workspace` and `start`."""

from argparse import Namespace
from typing import Any

from treadle.api import workspaces
from treadle.cli import output
from treadle.cli.actions import act
from treadle.cli.flags import add_run_flags
from treadle.cli.parser import Parser
from treadle.cli.run import start
from treadle.cli.workspace_words import in_workspace
from treadle.views.text import counted, table

_HELP = "its manifest or its id (default: the one that the current folder belongs to)"


def workspace_command(parser: Parser, argv: list[str]) -> int:
    """Make and check the private clones in which a packet runs.

    start, status, watch and stop are the commands of those names.

    example: treadle workspace prepare garden.yaml
    """
    actions = {"plan": _plan, "prepare": _prepare, "doctor": _doctor, "import-state": _import, "list": _list}
    return act(parser, actions, argv, repo=False)


def _named(parser: Parser, argv: list[str]) -> Namespace:
    parser.add_argument("name", nargs="?", metavar="WORKSPACE", help=_HELP)
    return parser.read(argv)


def _places(plan: dict[str, Any]) -> list[str]:
    rows = [[name, r["path"], f"{r['ref']} of {r['from']}"] for name, r in plan["repositories"].items()]
    return [*table(rows), *(f"artifact {name}: {path}" for name, path in plan["artifacts"].items())]


def _plan(parser: Parser, argv: list[str]) -> int:
    """Show what prepare would make.

    example: treadle workspace plan garden.yaml
    """
    args = _named(parser, argv)
    plan = workspaces.plan_workspace(args.name)
    return output.show(args, plan, [*_places(plan), f"Next: treadle workspace prepare {plan['manifest']}"])


def _prepare(parser: Parser, argv: list[str]) -> int:
    """Make the clones, or fast-forward them.

    example: treadle workspace prepare garden.yaml
    """
    args = _named(parser, argv)
    plan, space = workspaces.plan_workspace(args.name), workspaces.prepare_workspace(args.name)
    then = f"Next: treadle start {space.id}{'' if space.packet else ' --packet DIR'}"
    return output.show(args, plan | {"commits": space.commits}, [*_places(plan), then])


def _doctor(parser: Parser, argv: list[str]) -> int:
    """Say whether it can be started.

    example: treadle workspace doctor garden
    """
    args = _named(parser, argv)
    found = workspaces.check_workspace(args.name)
    rows = [[check.status, check.id, check.summary] for check in found.checks]
    return output.show(args, found, table(rows), 0 if found.ready else 2)


def _import(parser: Parser, argv: list[str]) -> int:
    """Count the prompts that a packet has completed elsewhere.

    example: treadle workspace import-state garden packets/garden
    """
    parser.add_argument("name", metavar="WORKSPACE", help="its manifest or its id")
    parser.add_argument("packet", metavar="PACKET", help="the packet's own folder")
    parser.option("--source FILE", "a progress.log that is somewhere else")
    args = parser.read(argv)
    done = workspaces.import_state(args.name, args.packet, source=args.source)
    return output.show(
        args, {"imported": done}, [f"Imported {counted(len(done), 'prompt')}: {' '.join(done)}"]
    )


def _list(parser: Parser, argv: list[str]) -> int:
    """List the prepared workspaces.

    example: treadle workspace list
    """
    args = parser.read(argv)
    rows = [
        {"id": space.id, "run": run and run.id, "state": run and run.state, "root": space.root}
        for space, run in workspaces.list_workspaces()
    ]
    lines = table([[str(cell or "-") for cell in row.values()] for row in rows])
    return output.show(
        args, rows, lines or ["No workspace is prepared. Next: treadle workspace prepare FILE"]
    )


def start_command(parser: Parser, argv: list[str]) -> int:
    """Run a workspace's packet in its clones, in the background.

    example: treadle start garden --remaining
    """
    parser.add_argument("words", nargs="*", metavar="WORKSPACE [STEP]", help=f"{_HELP}, and any steps to run")
    parser.option("--packet DIR", "(default: the one that its manifest names)")
    parser.repo()
    add_run_flags(parser)
    parser.set_defaults(detach=True, run=None)
    args = parser.read(argv)
    packet, *steps = in_workspace(args.words, args, must=True)
    args.only = steps or None
    if not args.dry_run:
        workspaces.ready_workspace(args.manifest)
    return start([packet], args)
