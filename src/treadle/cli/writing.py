"""`new` and `schema`."""

import json
import shlex

from treadle.api.new import TEMPLATES, new
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.formats.json_schema import SCHEMAS, json_schema


def new_command(parser: Parser, argv: list[str]) -> int:
    """Start a plan from a template. Fill in its <FILL-IN ...> placeholders, and then validate it.

    example: treadle new baseline-train tasks/login
    """
    parser.add_argument("template", choices=TEMPLATES)
    parser.add_argument("path", nargs="?", metavar="PATH", help="(default: tasks/TEMPLATE)")
    args = parser.read(argv)
    path = new(args.template, args.path or f"tasks/{args.template}")
    written = [str(file) for file in sorted([path, *path.rglob("*")]) if file.is_file()]
    then = f"Replace each <FILL-IN ...>. Next: treadle validate {shlex.quote(str(path))}"
    return output.show(args, {"plan": str(path), "files": written}, [*(f"wrote {f}" for f in written), then])


def schema_command(parser: Parser, argv: list[str]) -> int:
    """Print a JSON Schema, for an editor to check and complete keys with.

    example: treadle schema config > .treadle/config.schema.json
    """
    parser.add_argument("name", choices=SCHEMAS)
    output.lines([json.dumps(json_schema(parser.read(argv).name), indent=2)])
    return 0
