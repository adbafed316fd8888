"""`packet`: making one, and asking what is wrong with it."""

from argparse import Namespace

from treadle.api.plans import load, review
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused
from treadle.views import documents, plans


def packet_command(argv: list[str]) -> int:
    """Make a packet, or look at one without running anything.

    new NAME: make it. lint: what is wrong or weak in its files. preflight: whether its repositories
    and agents are ready. doctor: that, and what is left unwritten. explain: its options, resolved.

    example: treadle packet lint garden --strict
    """
    parser = Parser("packet", packet_command.__doc__)
    parser.add_argument("action", choices=("new", "lint", "preflight", "doctor", "explain"))
    parser.add_argument("packet", nargs="?", metavar="NAME|PACKET", help="(default: the current folder)")
    parser.switch("--strict", "lint: warnings are errors")
    if {"new", "--help", "-h"} & {*argv}:
        from treadle.cli.authoring import add_key_flags

        parser.add_argument("--root", default=".", metavar="DIR", help="new: where to make it")
        parser.add_argument("--profile", metavar="NAME")
        parser.add_argument("--repo", action="append", default=[], metavar="NAME=PATH")
        parser.add_argument("--default-repo", metavar="NAME")
        add_key_flags(parser)
    args = parser.read(argv)
    if args.action == "new":
        return _new(args)
    args.packet = args.packet or "."
    if args.action == "explain":
        output.document(plans.explanation(load(args.packet)))
        return 0
    return _lint(args) if args.action == "lint" else _preflight(args)


def _new(args: Namespace) -> int:
    from treadle.api.scaffold import new_packet
    from treadle.cli.authoring import given_keys, show

    if not args.packet or not all("=" in repo for repo in args.repo):
        raise Refused(Problem("write it as: treadle packet new NAME [--repo NAME=PATH]..."))
    repos = dict(repo.split("=", 1) for repo in args.repo)
    keys = given_keys(args) | ({"profile": args.profile} if args.profile else {})
    return show(
        [new_packet(args.packet, args.root, repos=repos, default_repo=args.default_repo, **keys)], args
    )


def _lint(args: Namespace) -> int:
    findings = review(args.packet).lint(args.strict)
    errors = sum(finding.severity == "error" for finding in findings)
    if args.json:
        counts = {"pass?": not errors, "errors": errors, "warnings": len(findings) - errors}
        output.document({**counts, "findings": [finding._asdict() for finding in findings]})
    else:
        output.lines([*map(str, findings), f"{errors} errors, {len(findings) - errors} warnings"])
    return 2 if errors else 0


def _preflight(args: Namespace) -> int:
    from treadle.api.checking import validate

    errors = []
    try:
        validate(args.packet, checks=False)
    except Refused as refused:
        errors = [
            {"kind": problem.kind or "not_ready", "message": str(problem)}
            for problem in refused.problems
            if problem.kind not in ("dirty", "no_prompts")
        ]
    document = {"runtime_ready?": not errors, "readiness_errors": errors}
    if args.action == "doctor":
        notes = [finding for finding in review(args.packet).findings if finding.severity == "note"]
        document["authoring_warnings"] = documents.plain(notes)
    output.document(document)
    return 2 if errors and args.action == "preflight" else 0
