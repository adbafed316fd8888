"""`agent-control`: the command that an agent calls."""

import os

from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.journal import directives


def agent_control_command(parser: Parser, argv: list[str]) -> int:
    """For an agent, in a step that has 'agent_control': say what comes next, or how far it is.

    example: treadle agent-control finish --reason "every table is migrated"
    """
    parser.add_argument("action", choices=(*directives.ACTIONS, "stop-blocked", "progress"))
    parser.option("--reason", "needed with finish and blocked")
    for flag in ("--cursor", "--unit", "--summary"):
        parser.add_argument(flag, help="with progress")
    args = parser.read(argv)
    try:
        if args.action != "progress":
            output.document(directives.request(os.environ, args.action.removeprefix("stop-"), args.reason))
        elif args.cursor and args.summary:
            output.document(directives.report_progress(os.environ, args.cursor, args.unit, args.summary))
        else:
            raise directives.BadDirective("progress needs --cursor and --summary")
    except directives.BadDirective as error:
        output.note(f"treadle: refused: {error}")
        output.document({"state": "refused", "reason": str(error)})
        return 1
    return 0
