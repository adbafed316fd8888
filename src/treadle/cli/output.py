"""Everything that the commands print goes through here, masked and made harmless to a terminal."""

import json
import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterable
from functools import cache
from typing import TextIO

from treadle.journal.records import plain
from treadle.process.secrets import Secrets
from treadle.views.text import inert


@cache
def _secrets() -> Secrets:
    return Secrets(os.environ)


def write(text: str, to: TextIO | None = None, *, raw: bool = False) -> bool:
    """False once nobody is reading. A run goes on all the same."""
    stream = to or sys.stdout
    try:
        text = _secrets().mask(text)
        stream.buffer.write(
            os.fsencode(text) if raw else inert(text).encode(stream.encoding, "backslashreplace")
        )
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True


def lines(text: Iterable[str], to: TextIO | None = None) -> bool:
    return write("".join(f"{line}\n" for line in text), to)


def note(text: str) -> None:
    lines([text], sys.stderr)


def warn(warnings: Iterable[object]) -> None:
    lines((f"warning: {warning}" for warning in warnings), sys.stderr)


def aside(args: Namespace) -> TextIO:
    """Where progress goes. With `--json`, standard output is kept for the document."""
    return sys.stderr if args.json else sys.stdout


def stamped(args: Namespace, text: str) -> None:
    lines([f"{time.strftime('%H:%M:%S')} {text}"], aside(args))


def document(value: object) -> None:
    write(json.dumps(plain(value), indent=2 if sys.stdout.isatty() else None) + "\n", raw=True)


def show(args: Namespace, value: object, text: Iterable[str], code: int = 0) -> int:
    """A command's answer, as a document or as lines. Returns its exit."""
    if args.json:
        document(value)
    else:
        lines(text)
    return code


def agrees(question: str, to: TextIO | None = None) -> bool:
    write(f"{question} [y/N] ", to)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
