"""Changing a run while it goes: steering its agent, and amending a step's contract."""

import getpass
import json
import os
import time
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

from msgspec import to_builtins

from treadle.api.find import find_run, run_paths, run_root
from treadle.api.look import hosts_a_run
from treadle.api.options import StrPath, as_words
from treadle.api.plans import load
from treadle.api.starts import prepare, recall
from treadle.engine.ticks import replace_file
from treadle.formats import editing, verify
from treadle.formats.files import Files
from treadle.formats.settings import DetailKeys
from treadle.journal import home, queries
from treadle.journal.database import connect
from treadle.journal.recorder import Recorder
from treadle.journal.records import Request
from treadle.plan.clauses import KINDS, ChangedPathsOnly
from treadle.plan.contract import amended, path_list
from treadle.plan.digest import digest
from treadle.plan.errors import Problem, Refused, suggest
from treadle.plan.model import Plan, Step, find_step
from treadle.plan.nodes import Node
from treadle.process import locks
from treadle.process.secrets import Secrets


class Contract(NamedTuple):
    step: str
    #: Its checks as they now count, and how they differ from its file's.
    checks: list[str]
    added: list[str]
    dropped: list[str]
    amendments: list[Request]


def steer(
    run: StrPath | None,
    text: str,
    *,
    step: str | None = None,
    author: str | None = None,
    repo: StrPath | None = None,
) -> Request:
    """Interrupt the agent, and have it go on in the same conversation with `text`."""
    if not text.strip():
        raise Refused(Problem("the text is blank"))
    return _ask(run, repo, "steer", step, text, author)


def set_detail(run: StrPath | None = None, *, repo: StrPath | None = None, **detail: str) -> Request:
    """Change how much a live run shows, as with `log_mode="studio"`."""
    files = Files()
    files.reader("the options").over(DetailKeys(), Node.of(detail))
    if files.problems or not detail:
        raise Refused(*files.problems or [Problem("say what to change, as with --log-mode studio")])
    return _ask(run, repo, "view", None, " ".join(f"{key}={value}" for key, value in detail.items()), None)


def _ask(
    word: StrPath | None, repo: StrPath | None, kind: str, step: str | None, text: str, author: str | None
) -> Request:
    with connect() as db:
        run = find_run(db, word, repo)
        journal = Recorder(db, run, Secrets(os.environ), None)
        number = journal.add_request(kind, step, {"text": text}, author=_author(author), state="pending")
        home.ring(run, b"?")
        if hosts_a_run() and locks.is_held(home.live_lock(run)):
            return _request(db, run, number)
        while locks.is_held(home.live_lock(run)) and _request(db, run, number).state == "pending":
            time.sleep(0.02)
        if _request(db, run, number).state == "pending":
            journal.request(number, state="refused", note="the run is not live")
            journal.event(f"control.{kind}", f"{kind} refused (the run is not live): {text}", step, "warning")
        request = _request(db, run, number)
    if request.state == "refused":
        raise Refused(Problem(f"the {kind} was refused: {request.note}", f"see: treadle status {run}"))
    return request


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
        journal, row = Recorder(db, run, Secrets(os.environ), None), queries.step_row(db, run, found.id)
        timing = "post_success" if row and row["state"] == "passed" else "pre_verify"
        timing = (
            "post_failure"
            if row and timing == "pre_verify" and row["state"] in ("failed", "blocked")
            else timing
        )
        with journal.together(durable=True):
            for edit, (key, text) in zip(edits, wanted, strict=True):
                kind, what = ("amend", f"added to {key}: {text}") if text else ("relax", f"dropped {key}")
                # The runner learns here that this edit of a protected file is not its agent's.
                edit |= {
                    "text": what,
                    **({"file": str(found.source), "digest": digest(content)} if content else {}),
                }
                journal.add_request(
                    kind, found.id, edit, author=_author(author), reason=reason, timing=timing
                )
                journal.event(f"control.{kind}", f"{kind} by {_author(author)}: {what} ({reason})", found.id)
        if content:
            replace_file(found.source.resolve(), content)
    return contract(target, step, repo=repo)


def contract(target: StrPath | None, step: str, *, repo: StrPath | None = None) -> Contract:
    with connect() as db:
        run, plan = _find(db, target, repo)
        found = find_step(plan.steps, step)
        now = amended(found, queries.contract_edits(db, run, found.id)).checks
        history = [
            r for r in queries.request_records(db, run) if r.step == found.id and r.kind in ("amend", "relax")
        ]
    added, dropped = (
        [str(c) for c in one if c not in other] for one, other in ((now, found.checks), (found.checks, now))
    )
    return Contract(found.id, list(map(str, now)), added, dropped, history)


def _find(db: Connection, target: StrPath | None, repo: StrPath | None) -> tuple[str, Plan]:
    """The run, or for a plan that has none the name under which its first will find the amendments."""
    try:
        run = find_run(db, target, repo)
    except Refused:
        if not os.path.exists(target or "."):
            raise
        plan = load(target or ".", **({"repo": repo} if repo else {}))  # type: ignore[arg-type]
        return plan.address, plan
    root = run_root(db, run, repo)
    if queries.run_row(db, run)["pipeline"]:  # as it was frozen
        return run, prepare(*recall(run, {"repo": root}))[0]()[0]
    options = json.loads(queries.run_row(db, run)["options"])
    agent, space = options.get("agent") or "simulated", options.get("workspace", "")
    return run, load(run_paths(db, run, root), repo=root, agent=agent, workspace=space)


def _edit(plan: Plan, step: Step, key: str, text: str | None) -> dict[str, Any]:
    if text is None:
        has = [check.key for check in step.checks if check not in step.project_checks]
        if key not in has:
            raise Refused(
                Problem(
                    f"the step {step.id} has no clause {key!r}", suggest(key, dict.fromkeys(has) or KINDS)
                )
            )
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
        emptied: list[str] | None = (
            [] if key == "commands" and value is None else None
        )  # so that none are found elsewhere
        text = editing.edit(text, ["verify", key], append=value, put=emptied)
    return text.encode()


def _request(db: Connection, run: str, number: int) -> Request:
    return next(request for request in queries.request_records(db, run) if request.id == number)


def _author(author: str | None) -> str:
    return author or os.environ.get("GIT_AUTHOR_NAME") or getpass.getuser()
