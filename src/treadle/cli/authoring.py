"""The commands that write packets: `init`, `profile`, `template`, `repo`, `prompt` and `checklist`."""

from argparse import Namespace
from collections.abc import Iterable

from treadle.api import scaffold
from treadle.cli import output
from treadle.cli.manifest_flags import add_key_flags, given_keys
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused


def _show(items: Iterable[object], args: Namespace, verb: str = "wrote ") -> int:
    names = list(map(str, items))
    return output.show(args, names, (verb + name for name in names))


def init_command(parser: Parser, argv: list[str]) -> int:
    """Make the config home for packets, with two profiles. Packets also run without it.

    example: treadle init --default-profile simulated-default
    """
    parser.option("--default-profile NAME", default="codex-default")
    args = parser.read(argv)
    return _show(scaffold.init(args.default_profile), args)


def profile_command(parser: Parser, argv: list[str]) -> int:
    """List the profiles, or make one.

    example: treadle profile new quick --provider claude --model haiku
    """
    parser.add_argument("action", choices=("list", "new"))
    parser.add_argument("name", nargs="?", metavar="NAME")
    parser.option("--tools A,B", "sets allowed_tools")
    add_key_flags(parser)
    args = parser.read(argv)
    if args.action == "list":
        return _show(scaffold.profiles(), args, "")
    if not args.name:
        raise Refused(Problem("the profile needs a name"))
    tools = {"allowed_tools": _commas(args.tools)} if args.tools else {}
    return _show([scaffold.new_profile(args.name, **given_keys(args), **tools)], args)


def template_command(parser: Parser, argv: list[str]) -> int:
    """List the templates for new prompts.

    example: treadle template list
    """
    parser.add_argument("action", choices=("list",))
    parser.add_argument("packet", nargs="?", default=".", metavar="PACKET")
    args = parser.read(argv)
    return _show(sorted(scaffold.templates(args.packet)), args, "")


def repo_command(parser: Parser, argv: list[str]) -> int:
    """Add a repository to a packet's manifest.

    example: treadle repo add site ../site --packet garden --default
    """
    parser.add_argument("action", choices=("add",))
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("path", metavar="PATH")
    parser.packet()
    parser.switch("--default", "make it the default repository")
    args = parser.read(argv)
    return _show([scaffold.add_repo(args.name, args.path, args.packet, default=args.default)], args)


def prompt_command(parser: Parser, argv: list[str]) -> int:
    """Add a prompt to a packet, from a template.

    example: treadle prompt new 02 --name "List the beds" --packet garden
    """
    parser.add_argument("action", choices=("new",))
    parser.add_argument("id", metavar="ID")
    parser.packet()
    parser.option("--phase", type=int, default=1)
    parser.option("--targets A,B", "(default: the default repository)", default="")
    for flag in ("--name", "--commit", "--template"):
        parser.add_argument(flag)
    args = parser.read(argv)
    keys = {key: getattr(args, key) for key in ("name", "phase", "commit", "template")}
    return _show([scaffold.new_prompt(args.id, args.packet, targets=_commas(args.targets), **keys)], args)


def checklist_command(parser: Parser, argv: list[str]) -> int:
    """Write each prompt's contract beside it, as a checklist.

    example: treadle checklist sync garden
    """
    parser.add_argument("action", choices=("sync",))
    parser.add_argument("packet", nargs="?", default=".", metavar="PACKET")
    args = parser.read(argv)
    synced = scaffold.sync_checklists(args.packet)
    output.warn(synced.warnings)
    return _show(synced.written, args)


def _commas(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
