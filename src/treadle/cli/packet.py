"""`packet`: making one, and asking what is wrong with it."""

from argparse import Namespace

import treadle
from treadle.cli import output
from treadle.cli.actions import act
from treadle.cli.manifest_flags import add_key_flags, given_keys
from treadle.cli.parser import Parser
from treadle.journal.records import plain
from treadle.plan.errors import Problem, Refused


def packet_command(parser: Parser, argv: list[str]) -> int:
    """Make a packet, or look at one without running anything.

    example: treadle packet lint garden --strict
    """
    actions = {"new": _new, "lint": _lint, "preflight": _preflight, "doctor": _doctor, "explain": _explain}
    return act(parser, actions, argv, repo=False)


def _new(parser: Parser, argv: list[str]) -> int:
    """Make a packet's folder and its manifest.

    example: treadle packet new garden --repo site=../site
    """
    parser.add_argument("name", metavar="NAME")
    parser.option("--root DIR", "where to make it", default=".")
    parser.option("--profile NAME")
    parser.option("--repo NAME=PATH", action="append", default=[])
    parser.option("--default-repo NAME")
    add_key_flags(parser)
    args = parser.read(argv)
    if not all("=" in repo for repo in args.repo):
        raise Refused(Problem("write it as: treadle packet new NAME [--repo NAME=PATH]..."))
    repos = dict(repo.split("=", 1) for repo in args.repo)
    keys = given_keys(args) | ({"profile": args.profile} if args.profile else {})
    folder = treadle.new_packet(args.name, args.root, repos=repos, default_repo=args.default_repo, **keys)
    return output.show(args, [str(folder)], [f"wrote {folder}"])


def _named(parser: Parser, argv: list[str]) -> Namespace:
    parser.add_argument(
        "packet", nargs="?", default=".", metavar="PACKET", help="(default: the current folder)"
    )
    return parser.read(argv)


def _lint(parser: Parser, argv: list[str]) -> int:
    """Say what is wrong or weak in its files.

    example: treadle packet lint garden --strict
    """
    parser.switch("--strict", "warnings are errors")
    args = _named(parser, argv)
    findings = treadle.review(args.packet).lint(args.strict)
    errors = sum(finding.severity == "error" for finding in findings)
    warnings = len(findings) - errors
    document = {"pass?": not errors, "errors": errors, "warnings": warnings, "findings": plain(findings)}
    lines = [*map(str, findings), f"{errors} errors, {warnings} warnings"]
    return output.show(args, document, lines, 2 if errors else 0)


def _preflight(parser: Parser, argv: list[str]) -> int:
    """Say whether its repositories and agents are ready.

    example: treadle packet preflight garden
    """
    output.document(found := _readiness(_named(parser, argv).packet))
    return 0 if found["runtime_ready?"] else 2


def _doctor(parser: Parser, argv: list[str]) -> int:
    """Say that, and what is left unwritten.

    example: treadle packet doctor garden
    """
    packet = _named(parser, argv).packet
    found = _readiness(packet)
    notes = [finding for finding in treadle.review(packet).findings if finding.severity == "note"]
    output.document(found | {"authoring_warnings": plain(notes)})
    return 0


def _readiness(packet: str) -> dict[str, object]:
    errors = []
    try:
        treadle.validate(packet, checks=False)
    except Refused as refused:
        errors = [
            {"kind": problem.kind or "not_ready", "message": str(problem)}
            for problem in refused.problems
            if problem.kind not in ("dirty", "no_prompts")
        ]
    return {"runtime_ready?": not errors, "readiness_errors": errors}


def _explain(parser: Parser, argv: list[str]) -> int:
    """Print its options, resolved.

    example: treadle packet explain garden
    """
    from treadle.views.plans import explanation

    output.document(explanation(treadle.load(_named(parser, argv).packet)))
    return 0
