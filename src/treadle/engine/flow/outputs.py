"""What a step has left for later ones: its exit status, its reason to bail, and its artifacts."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from treadle.checks.site import Result
from treadle.engine.flow.artifacts import TEXT, Artifacts, Unwired
from treadle.engine.step.progress import Answer
from treadle.engine.step.work import Work
from treadle.journal.flows import Binding
from treadle.plan.flow import Write

STATUS, NEEDS_FIX = "status", "needs_fix"
_TIMED_OUT = "124"


def reason_in(store: Artifacts, uri: str) -> str | None:
    """The text of a bail file, if that is there."""
    path = store.path(uri)
    if not path or not path.is_file():
        return None
    return _one_line(store, path, 2000) or "no reason was given"


def _one_line(store: Artifacts, path: Path, size: int) -> str:
    """It is masked first: part of a secret is no longer known for one."""
    return " ".join(store.journal.secrets.mask(path.read_text(errors="replace")).split())[:size]


def read_exit(work: Work, answer: Answer) -> Answer:
    """A command's failure may be what its stage is there to find out."""
    wiring, error = work.step.wiring, answer.error
    if not wiring or not work.step.is_command or not error or error.kind not in ("command_failed", "timeout"):
        return answer
    if error.kind == "timeout":
        cause = f"exit {_TIMED_OUT}: it was ended at its timeout of {work.step.timeout:g} s"
        answer = replace(answer, text=_TIMED_OUT, error=replace(error, message=cause))
    if wiring.bail and not wiring.bails_later and answer.text == "2":
        reason = reason_in(work.run.artifacts, wiring.bail) or error.message
        return Answer(reason, bad_news=f"BAIL: other: {reason}")
    if wiring.sets_status:
        work.say("step.status", f"exit {answer.text}, so the status is {NEEDS_FIX}")
    return replace(answer, error=None) if wiring.sets_status or wiring.bails_later else answer


async def collect(work: Work) -> list[Result]:
    """What is missing. The rest is noted in its progress, and is bound when it passes."""
    wiring, progress = work.step.wiring, work.progress
    if not wiring:
        return []
    assert progress.answer
    progress.bound = (
        {STATUS: TEXT + ("pass" if progress.answer.text == "0" else NEEDS_FIX)} if wiring.sets_status else {}
    )
    missing = []
    for write in wiring.writes:
        try:
            progress.bound[write.key] = _uri(work, write)
        except Unwired as error:
            missing += [] if write.optional else [Result(error.args[0], False, "".join(error.args[1:]))]
    return missing


def bind(work: Work) -> None:
    if not (wiring := work.step.wiring):
        return
    store, journal = work.run.artifacts, work.run.journal
    for key, uri in work.progress.bound.items():
        store.bind(key, Binding(uri, wiring.stage))
    if "description" in work.progress.bound and (path := store.path(work.progress.bound["description"])):
        journal.describe(_one_line(store, path, 60))


def share_stream(work: Work) -> None:
    """Make the agent's raw events an artifact. Not every agent has any."""
    if (wiring := work.step.wiring) and "/" not in wiring.name and (stream := work.log.beside(".jsonl").path):
        (link := work.run.artifacts.folder / f"stream-{wiring.name}.jsonl").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            os.link(stream, link)


def _uri(work: Work, write: Write) -> str:
    store, progress = work.run.artifacts, work.progress
    assert work.step.wiring

    def text_of(found: re.Match[str]) -> str:
        uri = progress.bound.get(found[1]) or store.uri(found[1])
        if not uri or not (path := store.path(uri)) or not store.has(uri):
            raise Unwired(f"the output {write.key} needs {found[1]}, which is not there")
        return path.read_text(errors="replace").strip()

    uri = re.sub(r"\{read:([^{}]+)\}", text_of, write.uri)
    if uri == "git://range":
        uri += f"/{work.home[0].base.head}..{progress.tips[0]}"
    if (path := store.path(uri)) and not (path.is_file() and (write.name or path.stat().st_size)):
        raise Unwired(f"its output {path.name} is missing or empty", f"Write it to {path}")
    old = store.live.get(write.key)
    if old and old.uri != uri and old.by not in ("", work.step.wiring.stage):
        raise Unwired(f"{write.key} is bound already, to {old.uri}, by {old.by}")
    return uri
