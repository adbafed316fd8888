"""`discover` and `roles`."""

import sys
from argparse import Namespace

from treadle.api import roles
from treadle.api.ask import Unanswered
from treadle.api.discover import discover
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.plan.errors import Problem, Refused
from treadle.team.roles.reviews import RoleReview
from treadle.views import documents, roles as views

_ACTIONS = ("enhance", "reviews", "review", "refine", "apply", "reject")


def discover_command(argv: list[str]) -> int:
    """Write roles that fit the repository, and propose its verify, setup and copy settings.

    It asks no agent, runs none of the project's commands, and overwrites nothing.

    example: treadle discover --dry-run
    """
    parser = Parser("discover", discover_command.__doc__)
    parser.repo()
    parser.switch("--dry-run", "show what was found, and write nothing")
    parser.switch("--settings", "write no roles, and add the proposed keys that the config file lacks")
    args = parser.read(argv)
    found = discover(repo=args.repo, dry_run=args.dry_run, settings=args.settings)
    if args.json:
        output.document(found._asdict() | {"roles": [role._asdict() for role in found.roles]})
    else:
        output.lines(views.discovery(found, dry_run=args.dry_run, settings=args.settings))
    return 0


def roles_command(argv: list[str]) -> int:
    """Have an agent advise on the roles, and apply what you choose.

    enhance: ask an advisor, and keep its review. No other action asks an agent.
    reviews, review: list the reviews, or show one.
    refine: fit a stale review to the files as they are now.
    apply, reject: change the role files, or close the review.
    For an action's flags: treadle roles ACTION --help

    example: treadle roles apply latest --safe
    """
    action = next((word for word in argv if word in _ACTIONS), "")
    args = _parser(action).read(argv)
    if action == "reviews":
        every = roles.reviews(repo=args.repo)
        if args.json:
            output.document(list(map(views.review_document, every)))
        else:
            output.lines(views.listing(every))
        return 0
    if action == "enhance":
        return _enhance(args)
    if action == "apply":
        found = roles.apply(args.review, safe=args.safe, all=args.all, selected=args.selected, repo=args.repo)
    else:
        found = getattr(roles, action)(args.review, repo=args.repo)
    return _show(found, args)


def _parser(action: str) -> Parser:
    parser = Parser("roles", roles_command.__doc__)
    parser.add_argument("action", choices=_ACTIONS)
    if action not in ("enhance", "reviews"):
        parser.add_argument("review", nargs="?", default="latest", metavar="REVIEW", help="(default: latest)")
    parser.repo()
    if action == "enhance":
        parser.add_argument("--agent", metavar="NAME[:MODEL]", help="the advisor (default: as for run)")
        parser.add_argument("--model")
        parser.add_argument("--effort")
        parser.add_argument("--sandbox", choices=["danger-full-access"], help="where no sandbox can start")
        parser.switch("--reject-all", "keep the review, as rejected")
    if action in ("enhance", "apply"):
        start = "--apply-" if action == "enhance" else "--"
        parser.switch(f"{start}safe", "apply the additions", dest="safe")
        parser.switch(f"{start}all", "apply the additions and the replacements", dest="all")
        parser.add_argument(
            f"{start}selected", dest="selected", action="extend", default=[], metavar="ITEM,ITEM",
            type=lambda text: text.replace(",", " ").split(), help="apply these items, of any class",
        )  # fmt: skip
    return parser


def _enhance(args: Namespace) -> int:
    applies = args.safe or args.all or args.selected
    if applies and args.reject_all:
        raise Refused(Problem("--reject-all cannot go with a flag that applies items"))
    try:
        found, warnings = roles.enhance(
            repo=args.repo, agent=args.agent, model=args.model, effort=args.effort, sandbox=args.sandbox
        )
    except Unanswered as error:
        output.note(f"treadle: {error}")
        if args.json:
            output.document(documents.error("unanswered", str(error)))
        return 1
    output.lines((f"warning: {warning}" for warning in warnings), sys.stderr)
    if applies:
        output.note(f"The review is kept as {found.id}.")  # in case what follows is refused
        found = roles.apply(found.id, safe=args.safe, all=args.all, selected=args.selected, repo=args.repo)
    elif args.reject_all:
        found = roles.reject(found.id, repo=args.repo)
    _show(found, args)
    if not (applies or args.json) and found.open and sys.stdin.isatty() and sys.stdout.isatty():
        output.write("Apply now? Type safe, or items' ids, or reject; or nothing, to decide later: ")
        if words := sys.stdin.readline().replace(",", " ").split():
            selected = [word for word in words if word != "safe"]
            if words == ["reject"]:
                return _show(roles.reject(found.id, repo=args.repo), args)
            _show(roles.apply(found.id, safe="safe" in words, selected=selected, repo=args.repo), args)
    return 0


def _show(review: RoleReview, args: Namespace) -> int:
    if args.json:
        output.document(views.review_document(review))
    else:
        output.lines(views.review(review))
    return 0
