"""Everything that the commands print goes through here, masked and made harmless to a terminal."""

import json
import os
import sys
from collections.abc import Iterable
from functools import cache
from typing import TextIO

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


def document(value: object) -> None:
    write(json.dumps(value, indent=2 if sys.stdout.isatty() else None) + "\n", raw=True)
