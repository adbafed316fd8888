"""`discover` and `roles`."""

import sys
from argparse import Namespace

from treadle.api import roles
from treadle.api.discover import discover
from treadle.cli import output
from treadle.cli.actions import act
from treadle.cli.flags import add_advisor, advisor
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused
from treadle.team.roles.reviews import RoleReview
from treadle.views import roles as views


def discover_command(parser: Parser, argv: list[str]) -> int:
    """Write roles that fit the repository, and propose its verify, setup and copy settings.

    It asks no agent, runs none of the project's commands, and overwrites nothing.

    example: treadle discover --dry-run
    """
    parser.repo()
    parser.switch("--dry-run", "show what was found, and write nothing")
    parser.switch("--settings", "write no roles, and add the proposed keys that the config file lacks")
    args = parser.read(argv)
    found = discover(repo=args.repo, dry_run=args.dry_run, settings=args.settings)
    return output.show(args, found, views.discovery(found, dry_run=args.dry_run, settings=args.settings))


def roles_command(parser: Parser, argv: list[str]) -> int:
    """Have an agent advise on the roles, and apply what you choose.

    example: treadle roles apply latest --safe
    """
    looking = {"enhance": _enhance, "reviews": _reviews, "review": _review}
    return act(parser, looking | {"refine": _refine, "apply": _apply, "reject": _reject}, argv)


def _show(args: Namespace, review: RoleReview) -> int:
    return output.show(args, views.review_document(review), views.review(review))


def _add_choice(parser: Parser, start: str) -> None:
    parser.switch(f"{start}safe", "apply the additions", dest="safe")
    parser.switch(f"{start}all", "apply the additions and the replacements", dest="all")
    help = "apply these items, of any class"
    parser.option(
        f"{start}selected ITEM,ITEM", help, dest="selected", action="extend", default=[], type=_words
    )


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _enhance(parser: Parser, argv: list[str]) -> int:
    """Ask an advisor, and keep its review. No other action asks an agent.

    example: treadle roles enhance --agent claude
    """
    add_advisor(parser)
    parser.switch("--reject-all", "keep the review, as rejected")
    _add_choice(parser, "--apply-")
    args = parser.read(argv)
    applies = args.safe or args.all or args.selected
    if applies and args.reject_all:
        raise Refused(Problem("--reject-all cannot go with a flag that applies items"))
    found, warnings = roles.enhance(repo=args.repo, **advisor(args))
    output.warn(warnings)
    if applies:
        output.note(f"The review is kept as {found.id}.")  # in case what follows is refused
        found = roles.apply(found.id, safe=args.safe, all=args.all, selected=args.selected, repo=args.repo)
    elif args.reject_all:
        found = roles.reject(found.id, repo=args.repo)
    _show(args, found)
    if not (applies or args.json) and found.open and sys.stdin.isatty() and sys.stdout.isatty():
        output.write("Apply now? Type safe, or items' ids, or reject; or nothing, to decide later: ")
        if (words := _words(sys.stdin.readline())) == ["reject"]:
            _show(args, roles.reject(found.id, repo=args.repo))
        elif words:
            selected = [word for word in words if word != "safe"]
            _show(args, roles.apply(found.id, safe="safe" in words, selected=selected, repo=args.repo))
    return 0


def _reviews(parser: Parser, argv: list[str]) -> int:
    """List the reviews.

    example: treadle roles reviews
    """
    args = parser.read(argv)
    every = roles.reviews(repo=args.repo)
    return output.show(args, list(map(views.review_document, every)), views.listing(every))


def _named(parser: Parser, argv: list[str]) -> Namespace:
    parser.add_argument("review", nargs="?", default="latest", metavar="REVIEW", help="(default: latest)")
    return parser.read(argv)


def _review(parser: Parser, argv: list[str]) -> int:
    """Show one.

    example: treadle roles review latest
    """
    args = _named(parser, argv)
    return _show(args, roles.review(args.review, repo=args.repo))


def _refine(parser: Parser, argv: list[str]) -> int:
    """Fit a stale review to the files as they are now.

    example: treadle roles refine latest
    """
    args = _named(parser, argv)
    return _show(args, roles.refine(args.review, repo=args.repo))


def _apply(parser: Parser, argv: list[str]) -> int:
    """Change the role files.

    example: treadle roles apply latest --safe
    """
    _add_choice(parser, "--")
    args = _named(parser, argv)
    found = roles.apply(args.review, safe=args.safe, all=args.all, selected=args.selected, repo=args.repo)
    return _show(args, found)


def _reject(parser: Parser, argv: list[str]) -> int:
    """Close a review.

    example: treadle roles reject latest
    """
    args = _named(parser, argv)
    return _show(args, roles.reject(args.review, repo=args.repo))
