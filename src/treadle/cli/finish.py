"""`land`, `audit`, `close`, `rm` and `clean`."""

import sys
from argparse import SUPPRESS, Namespace

from treadle.api import finish, landing, look
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.engine.cleanup import Freed
from treadle.engine.land_gate import Unlanded
from treadle.views import documents
from treadle.views.markdown import steps_table
from treadle.views.text import counted, indented, table


def land_command(argv: list[str]) -> int:
    """Bring a pipeline's or a --worktree run into the current branch, or merge its pull request.

    If the branch has moved, the checks run again first.

    example: treadle land k3f9x2 --squash
    """
    parser = Parser("land", land_command.__doc__)
    parser.run()
    ways = parser.add_mutually_exclusive_group().add_argument
    ways("--squash", dest="way", action="store_const", const="squash", help="as one commit")
    ways("--ff", dest="way", action="store_const", const="ff", help="only if the branch has not moved")
    ways("--pr", action="store_true", help="push it, and open a pull request")
    parser.add_argument("--into", metavar="DIR", help="land in this checkout of the repository")
    parser.switch("--force", "let a run go though its pull request was closed")
    args = parser.read(argv)
    if args.pr:
        run = look.status(args.run, repo=args.repo)
        body = f"Made by treadle, in run `{run.id}`. {steps_table(run)}"
        url = landing.open_pull_request(run.id, body=body, repo=args.repo)
        output.document({"id": run.id, "url": url}) if args.json else output.lines([url])
        return 0
    try:
        landed = landing.land(
            args.run,
            way=args.way,
            force=args.force,
            into=args.into,
            repo=args.repo,
            on_output=lambda text: output.write(text, sys.stderr if args.json else sys.stdout),
        )
    except Unlanded as error:
        output.note(f"treadle: {error}")
        if args.json:
            output.document(documents.error("unlanded", str(error)))
        return 1
    if args.json:
        output.document(documents.plain(landed.run) | {"landed": landed.commits, "notes": landed.notes})
    elif landed.notes or (not landed.run.branch and not landed.commits):
        output.lines([f"Run {landed.run.id} is landed.", *landed.notes])
    else:
        where = landed.run.branch or "HEAD"
        output.lines(
            [f"Run {landed.run.id} has landed on {where}: {counted(len(landed.commits), 'commit')}."]
        )
    return 0


def audit_command(argv: list[str]) -> int:
    """List commits with their steps and proofs, and mark those that treadle did not make.

    example: treadle audit origin/main..HEAD --recheck --plan tasks/slug
    """
    parser = Parser("audit", audit_command.__doc__)
    parser.add_argument(
        "span", nargs="?", metavar="RANGE", help="as for git log (default: the last 100 commits)"
    )
    parser.switch("--recheck", "run each step's checks again on its commit; exit 1 if one fails")
    parser.add_argument("--plan", metavar="PATH", help="take the checks from this plan, not from the journal")
    parser.switch("--allow-red", "in a JUnit report, excuse the tests that fail on the parent commit too")
    parser.repo()
    args = parser.read(argv)
    found = finish.audit(
        args.span, recheck=args.recheck, plan=args.plan, allow_red=args.allow_red, repo=args.repo
    )
    failed = [one for one in found if one.recheck == "failed"]
    if args.json:
        output.document(documents.plain(found))
        return int(bool(failed))
    rows = []
    for one in found:
        notes = [
            one.proof,
            one.approval and f"approval {one.approval}",
            "rewritten" if one.rewritten else None,
        ]
        unproven = f"no proof: made by run {one.run}" if one.run else "NOT MADE BY TREADLE"
        proof = ", ".join(filter(None, notes)) or unproven
        rows.append(
            [
                one.commit[:10],
                one.step or "-",
                proof,
                f"recheck: {one.recheck}" if one.recheck else "",
                one.subject,
            ]
        )
    output.lines(table(rows))
    for one in failed:
        for check in one.failed_checks:
            output.lines(["", f"{one.commit[:10]} {one.step}: {check.check}", *indented(check.output)])
    proofs = [one.proof for one in found]
    counts = [f"{proofs.count(proof)} {proof}" for proof in ("checked", "edited-checks", "claimed")]
    others = sum(one.run is None for one in found)
    unproved = proofs.count(None) - others
    counts += [
        *([f"{unproved} with no proof"] if unproved else []),
        f"{others} by others",
        *([f"{len(failed)} failed the recheck"] if args.recheck else []),
    ]
    output.lines(["", ", ".join(counts)])
    return int(bool(failed))


def close_command(argv: list[str]) -> int:
    """Free a run's worktrees, and hide it from the list. Its branch, refs and logs stay.

    example: treadle close k3f9x2
    """
    args = _read(Parser("close", close_command.__doc__), argv)
    return _show([finish.close(args.run, force=args.force, dry_run=args.dry_run, repo=args.repo)], args)


def rm_command(argv: list[str]) -> int:
    """Delete a run, with its worktrees, branch, refs and logs. Its plan would then start over.

    example: treadle rm k3f9x2 --dry-run
    """
    args = _read(Parser("rm", rm_command.__doc__), argv)
    return _show([finish.remove(args.run, force=args.force, dry_run=args.dry_run, repo=args.repo)], args)


def clean_command(argv: list[str]) -> int:
    """Free the worktrees, branches, refs and logs of this repository's ended runs.

    example: treadle clean --older-than 30d --dry-run
    """
    parser = Parser("clean", clean_command.__doc__)
    parser.add_argument(
        "--older-than", metavar="AGE", help="only runs that have been quiet for this long, like 7d"
    )
    parser.switch("--all", "the runs of every repository")
    parser.switch("--failed", "only those that did not pass")
    parser.switch("--finished", "only those that passed")
    parser.switch("--state", "delete them from the journal too, as rm does")
    parser.switch("--yes", SUPPRESS)
    args = _read(parser, argv, one_run=False)
    found = finish.clean(
        older_than=args.older_than,
        everywhere=args.all,
        only=lambda run: args.failed == args.finished or args.finished == (run.state == "passed"),
        forget=args.state,
        force=args.force,
        dry_run=args.dry_run,
        repo=args.repo,
    )
    return _show(found, args)


def _read(parser: Parser, argv: list[str], one_run: bool = True) -> Namespace:
    (parser.run if one_run else parser.repo)()
    parser.switch("--force", "go on even where work is on no branch")
    parser.switch("--dry-run", "only say what would be freed")
    return parser.read(argv)


def _show(found: list[Freed], args: Namespace) -> int:
    if args.json:
        output.document(documents.plain(found))
    elif not found:
        output.lines(["Nothing to free."])
    for one in found:
        lines = [f"  on no branch: {text}" for text in one.unlanded]
        lines += [f"  kept, as it may hold an edit of yours: {ref}" for ref in one.rescued]
        if not one.done:
            output.lines(
                [f"treadle: run {one.run} is left as it is; --force frees it all the same", *lines],
                sys.stderr,
            )
        elif not args.json:
            verb = "would free" if args.dry_run else "freed"
            output.lines([f"{one.run}: {verb} {', '.join(one.freed) or 'nothing'}", *lines])
    return 0 if args.dry_run or all(one.done for one in found) else 2
