"""What discovery found, and role reviews, as lines and as JSON."""

from collections.abc import Iterator

from msgspec import to_builtins

from treadle.api.discover import CONFIG, Discovery
from treadle.formats.editing import dump
from treadle.plan.errors import some
from treadle.team.roles.reviews import RoleReview
from treadle.views.text import counted, indented, spend, table


def discovery(found: Discovery, *, dry_run: bool, settings: bool) -> Iterator[str]:
    if found.roles and not settings:
        yield from [
            "Roles",
            *table([[role.id, some(role.allowed_paths, 4)] for role in found.roles], "  "),
            "",
        ]
    elif not settings:
        yield "No role fits: there is no code, CI or documentation here of a kind that treadle knows."
    if found.settings:
        yield from [f"Proposed for {CONFIG}", *indented(dump(found.settings), "  "), ""]
    if "verify" not in found.settings:
        yield f"No check was found. Put the command that tests this project under 'verify' in {CONFIG}."
    yield from (f"{'would write' if dry_run else 'wrote'} {path}" for path in found.written)
    yield from (f"left as it is, though it differs: {name}" for name in found.differing)
    if not found.written:
        yield "Nothing to write."
    if found.settings and not settings:
        yield "To add the proposed settings: treadle discover --settings"


def review_document(review: RoleReview) -> dict[str, object]:
    shown = {
        key: getattr(review, key) for key in ("id", "state", "created", "repo", "agent", "changed", "dropped")
    }
    return shown | {"usage": review.usage._asdict(), "items": to_builtins(review.items)}


def listing(reviews: list[RoleReview]) -> list[str]:
    rows = [
        [
            r.id,
            r.state,
            f"{r.created[:16].replace('T', ' ')} UTC",
            r.agent,
            f"{counted(len(r.open), 'item')} open",
        ]
        for r in reviews
    ]
    return table(rows) or ["This repository has no role review. To make one: treadle roles enhance"]


def review(review: RoleReview) -> Iterator[str]:
    state, still_open = review.state, review.open
    yield ", ".join(filter(None, [f"Review {review.id}: {state}", f"by {review.agent}", spend(review.usage)]))
    for item in review.items:
        mark = (
            "applied"
            if item.applied
            else f"{item.confidence} confidence"
            if item in still_open
            else "not applied"
        )
        yield from ["", f"{item.id}  {item.kind}  {item.role}: {item.field}  ({mark})"]
        yield from [*indented(item.old or "", "  - "), *indented(item.new or "", "  + ")]
        if item in still_open:
            yield from indented(
                "\n".join([item.explanation, *(f"{c.path}: {c.fact}" for c in item.evidence)])
            )
    if review.dropped:
        yield from ["", "Dropped", *indented("\n".join(review.dropped), "  ")]
    if state == "stale":
        yield from ["", f"{some(review.changed)} changed. Next: treadle roles refine {review.id}"]
    elif still_open:
        how = "--safe" if any(item.kind == "addition" for item in still_open) else "--selected ITEM,ITEM"
        yield from ["", f"Next: treadle roles apply {review.id} {how}, or: treadle roles reject {review.id}"]
