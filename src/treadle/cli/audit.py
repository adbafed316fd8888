"""`audit`."""

from collections.abc import Iterator

from treadle.api.audit import audit
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.engine.after.audit import Audited
from treadle.views.text import PROOFS, indented, table


def audit_command(parser: Parser, argv: list[str]) -> int:
    """List commits with their steps and proofs, and mark those that treadle did not make.

    example: treadle audit origin/main..HEAD --recheck --plan tasks/slug
    """
    parser.add_argument(
        "span", nargs="?", metavar="RANGE", help="as for git log (default: the last 100 commits)"
    )
    parser.switch("--recheck", "run each step's checks again on its commit; exit 1 if one fails")
    parser.option("--plan PATH", "take the checks from this plan, not from the journal")
    parser.switch("--allow-red", "in a JUnit report, excuse the tests that fail on the parent commit too")
    parser.repo()
    args = parser.read(argv)
    found = audit(args.span, recheck=args.recheck, plan=args.plan, allow_red=args.allow_red, repo=args.repo)
    failed = any(one.recheck == "failed" for one in found)
    return output.show(args, found, _lines(found, args.recheck), int(failed))


def _lines(found: list[Audited], rechecked: bool) -> Iterator[str]:
    yield from table(list(map(_row, found)))
    for one in (failed := [one for one in found if one.recheck == "failed"]):
        for check in one.failed_checks:
            yield from ["", f"{one.commit[:10]} {one.step}: {check.check}", *indented(check.output)]
    proofs = [one.proof for one in found]
    others = sum(one.run is None for one in found)
    counts = [f"{proofs.count(proof)} {proof}" for proof in PROOFS]
    counts += [f"{unproved} with no proof"] if (unproved := proofs.count(None) - others) else []
    counts += [f"{others} by others"]
    yield from ["", ", ".join(counts + [f"{len(failed)} failed the recheck"] * rechecked)]


def _row(one: Audited) -> list[str]:
    notes = [one.proof, one.approval and f"approval {one.approval}", "rewritten" if one.rewritten else None]
    unproven = f"no proof: made by run {one.run}" if one.run else "NOT MADE BY TREADLE"
    proof = ", ".join(filter(None, notes)) or unproven
    return [
        one.commit[:10],
        one.step or "-",
        proof,
        f"recheck: {one.recheck}" if one.recheck else "",
        one.subject,
    ]
