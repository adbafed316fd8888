"""Amending a step's contract, for one run."""

import os
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

from msgspec import to_builtins

from treadle.api import StrPath
from treadle.api.find import find_run, run_root
from treadle.api.options import as_words
from treadle.api.plans import load
from treadle.api.starts import plan_of
from treadle.api.steering import signed
from treadle.formats import editing, verify
from treadle.formats.files import Files
from treadle.journal import queries, statuses
from treadle.journal.database import connect
from treadle.journal.recorder import Recorder
from treadle.journal.records import Request
from treadle.plan.clauses import KINDS, ChangedPathsOnly
from treadle.plan.contract import amended, path_list
from treadle.plan.digest import digest
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.model import Plan, Step, find_step
from treadle.plan.nodes import Node
from treadle.process.files import replace_durably

_TIMINGS = {"passed": "post_success", "failed": "post_failure", "blocked": "post_failure"}


class Contract(NamedTuple):
    step: str
    #: Its checks as they now count, and how they differ from its file's.
    checks: list[str]
    added: list[str]
    dropped: list[str]
    amendments: list[Request]


def amend(
    target: StrPath | None,
    step: str,
    *,
    reason: str,
    add_file: Sequence[str] = (),
    add_command: Sequence[str] = (),
    add_path: Sequence[str] = (),
    drop: Sequence[str] = (),
    persist: bool = False,
    author: str | None = None,
    repo: StrPath | None = None,
) -> Contract:
    """Add checks to a step, or `drop` whole clauses, from its next judging on and for this run only.

    `target` is a run, or a plan that has none yet. With `persist`, the step's file is edited too.
    """
    added = {"files_exist": add_file, "commands": add_command, "changed_paths_only": add_path}
    wanted: list[tuple[str, str | None]] = [
        (key, text) for key, texts in added.items() for text in as_words(texts)
    ]
    wanted += [(key, None) for key in as_words(drop)]
    if not wanted or not reason.strip():
        raise Refused(Problem("an amendment needs a reason, and something to add or drop"))
    with connect(create=True) as db:
        run, plan = _find(db, target, repo)
        found = find_step(plan.steps, step)
        current = amended(found, queries.contract_edits(db, run, found.id))
        edits = [_edit(plan, current, key, text) for key, text in wanted]
        content = _persisted(found, wanted) if persist else None
        journal, row = Recorder(db, run), queries.step_row(db, run, found.id)
        timing, who = _TIMINGS.get(row["state"] if row else "", "pre_verify"), signed(author)
        # The runner learns by this that the edit of a protected file is not its agent's.
        written = {"file": str(found.source), "digest": digest(content)} if content else {}
        with journal.together(durable=True):
            for edit, (key, text) in zip(edits, wanted, strict=True):
                kind, what = ("amend", f"added to {key}: {text}") if text else ("relax", f"dropped {key}")
                value = {**edit, "text": what, **written}
                journal.add_request(kind, found.id, value, author=who, reason=reason, timing=timing)
                journal.event(f"control.{kind}", f"{kind} by {who}: {what} ({reason})", found.id)
        if content:
            replace_durably(found.source.resolve(), content)
    return contract(target, step, repo=repo)


def contract(target: StrPath | None, step: str, *, repo: StrPath | None = None) -> Contract:
    with connect() as db:
        run, plan = _find(db, target, repo)
        found = find_step(plan.steps, step)
        now = amended(found, queries.contract_edits(db, run, found.id)).checks
        asked = [one for one in statuses.request_records(db, run) if one.step == found.id]
    history = [one for one in asked if one.kind in ("amend", "relax")]
    added = [str(check) for check in now if check not in found.checks]
    dropped = [str(check) for check in found.checks if check not in now]
    return Contract(found.id, list(map(str, now)), added, dropped, history)


def _find(db: Connection, target: StrPath | None, repo: StrPath | None) -> tuple[str, Plan]:
    """The run, or for a plan that has none the name under which its first will find the amendments."""
    try:
        run = find_run(db, target, repo)
    except Refused:
        if not os.path.exists(target or "."):
            raise
        plan = load(target or ".", repo=repo) if repo else load(target or ".")
        return plan.address, plan
    return run, plan_of(run, run_root(db, run, repo))


def _edit(plan: Plan, step: Step, key: str, text: str | None) -> dict[str, Any]:
    if text is None:
        has = [check.key for check in step.checks if check not in step.project_checks]
        if key not in has:
            hint = suggest(key, dict.fromkeys(has) or KINDS)
            raise Refused(Problem(f"the step {step.id} has no clause {key!r}", hint))
        return {"key": key}
    files = Files()
    entries = files.reader("the amendment").read(Node.of({key: [text]}), verify.Verify, "it")
    clauses = verify.resolve(entries, {name: name for name in plan.folders()})
    if files.problems:
        raise Refused(*files.problems)
    new = clauses[0]
    widens = isinstance(new, ChangedPathsOnly) and bool(path_list(step.checks, new.repo, step))
    return {"key": key, "clause": to_builtins(new), "widens": widens}


def _persisted(step: Step, wanted: list[tuple[str, str | None]]) -> bytes:
    if step.wiring:
        raise Refused(Problem("--persist does not go with a pipeline", "edit the stage's 'verify' yourself"))
    text = step.source.read_bytes().decode()
    files = Files()
    front = files.document(step.source, aliases=True).front
    contract = front and front.get("verify")
    lines = [check.run for check in step.checks if check not in step.project_checks and hasattr(check, "run")]
    if lines and not (contract and contract.get("commands")):
        # Its commands are written in a short form, or outside `verify`, where a new one would hide them.
        listed = contract.plain() if contract and not isinstance(contract.value, dict) else lines
        if contract and not isinstance(contract.value, dict):
            text = editing.edit(text, ["verify"])
        text = editing.edit(text, ["verify", "commands"], put=listed if isinstance(listed, list) else lines)
    for key, value in wanted:
        # An empty list, so that no command is found elsewhere.
        emptied: list[str] | None = [] if key == "commands" and value is None else None
        text = editing.edit(text, ["verify", key], append=value, put=emptied)
    return text.encode()
