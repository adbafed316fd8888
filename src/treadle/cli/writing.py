"""`new`, `draft` and `schema`."""

import json
import os
import shlex
import sys

from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.views import documents, plans


def new_command(argv: list[str]) -> int:
    """Start a plan from a template. Fill in its <FILL-IN ...> placeholders, and then validate it.

    example: treadle new baseline-train tasks/login
    """
    from treadle.api.new import TEMPLATES, new

    parser = Parser("new", new_command.__doc__)
    parser.add_argument("template", choices=TEMPLATES)
    parser.add_argument("path", nargs="?", metavar="PATH", help="(default: tasks/TEMPLATE)")
    args = parser.read(argv)
    path = new(args.template, args.path or f"tasks/{args.template}")
    written = [str(file) for file in sorted([path, *path.rglob("*")]) if file.is_file()]
    if args.json:
        output.document({"plan": str(path), "files": written})
    else:
        output.lines(f"wrote {file}" for file in written)
        output.lines([f"Replace each <FILL-IN ...>. Next: treadle validate {shlex.quote(str(path))}"])
    return 0


def draft_command(argv: list[str]) -> int:
    """Have an agent study the repository, read-only, and propose a plan. None of the plan is run.

    example: treadle draft "Let members reserve a book" --agent claude
    """
    from treadle.api.ask import Unanswered
    from treadle.api.draft import ROUNDS, draft
    from treadle.api.plans import load

    parser = Parser("draft", draft_command.__doc__)
    parser.add_argument("goal", metavar="GOAL|FILE", help="what to build, or a file that says so")
    parser.add_argument("-o", "--out", metavar="DIR", help="a new folder for it (default: under tasks/)")
    parser.add_argument(
        "--rounds", type=int, default=ROUNDS, metavar="N", help="ask at most N times (default: %(default)s)"
    )
    parser.add_argument("--agent", metavar="NAME[:MODEL]")
    parser.add_argument("--model")
    parser.add_argument("--effort", help="the model's reasoning effort")
    parser.add_argument("--sandbox", choices=["danger-full-access"], help="where no sandbox can start")
    parser.repo()
    args = parser.read(argv)
    agent = {key: value for key in ("agent", "model", "effort", "sandbox") if (value := getattr(args, key))}
    try:
        found = draft(
            args.goal, args.out, repo=args.repo, rounds=args.rounds, on_progress=output.note, **agent
        )
    except Unanswered as error:
        output.note(f"treadle: {error}")
        if args.json:
            output.document(documents.error("unanswered", str(error)))
        return 1
    output.lines((f"warning: {warning}" for warning in found.warnings), sys.stderr)
    folder = shlex.quote(os.path.relpath(found.folder))
    plan = None if found.problems else load(found.folder, repo=args.repo or ".", **agent)
    if args.json:
        shown = {"valid": bool(plan), "folder": str(found.folder), "errors": found.problems}
        shown |= {"warnings": found.warnings, "rounds": found.rounds, "usage": documents.plain(found.usage)}
        output.document((plans.document(plan) if plan else {}) | shown)
    elif plan:
        output.lines(plans.lines(plan))
        output.lines([f"Nothing has run. Read its checks, which run as you. Next: treadle run {folder}"])
    else:
        kept = found.folder.exists() and any(found.folder.iterdir())
        then = f"Mend it, and then: treadle validate {folder}" if kept else "Nothing was written"
        output.lines(
            [*(f"treadle: {one}" for one in found.problems), f"The draft is not valid. {then}"], sys.stderr
        )
    return 0 if plan else 1


def schema_command(argv: list[str]) -> int:
    """Print a JSON Schema, for an editor to check and complete keys with.

    example: treadle schema config > .treadle/config.schema.json
    """
    from treadle.formats.json_schema import SCHEMAS, json_schema

    parser = Parser("schema", schema_command.__doc__)
    parser.add_argument("name", choices=SCHEMAS)
    output.lines([json.dumps(json_schema(parser.read(argv).name), indent=2)])
    return 0
