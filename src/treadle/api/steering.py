"""Asking something of a live run, and waiting for its answer."""

import getpass
import os
import time
from sqlite3 import Connection

from treadle.api import StrPath
from treadle.api.find import find_run
from treadle.api.live import hosts_a_run
from treadle.formats.files import Files
from treadle.formats.settings import DetailKeys
from treadle.journal import home, statuses
from treadle.journal.database import connect
from treadle.journal.recorder import Recorder
from treadle.journal.records import Request
from treadle.plan.errors import Problem, Refused
from treadle.plan.nodes import Node
from treadle.process import locks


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
        journal = Recorder(db, run)
        number = journal.add_request(kind, step, {"text": text}, author=signed(author), state="pending")
        home.ring(run, b"?")
        while locks.is_held(home.live_lock(run)) and _request(db, run, number).state == "pending":
            if hosts_a_run():
                return _request(db, run, number)
            time.sleep(0.02)
        if _request(db, run, number).state == "pending":
            journal.request(number, state="refused", note="the run is not live")
            journal.event(f"control.{kind}", f"{kind} refused (the run is not live): {text}", step, "warning")
        request = _request(db, run, number)
    if request.state == "refused":
        raise Refused(Problem(f"the {kind} was refused: {request.note}", f"see: treadle status {run}"))
    return request


def _request(db: Connection, run: str, number: int) -> Request:
    return next(request for request in statuses.request_records(db, run) if request.id == number)


def signed(author: str | None) -> str:
    return author or os.environ.get("GIT_AUTHOR_NAME") or getpass.getuser()
