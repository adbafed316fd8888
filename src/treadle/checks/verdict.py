"""Reading a reviewer's final message."""

import re
from typing import Literal

from treadle.checks.report import read_report

_FAIL = re.compile(r"(?:[-*_#`•\s]|\d+[.)])*VERDICT[*_`\s]*:[*_`\s]*FAIL", re.IGNORECASE)
_PASS = re.compile(r"[*_#`\s]*VERDICT[*_`\s]*:[*_`\s]*PASS[*_`.\s]*", re.IGNORECASE)


def read_verdict(message: str) -> Literal["pass", "fail"] | None:
    """A failure counts wherever it stands. A pass must be the whole last line: others may be quoted."""
    lines = [line for line in message.splitlines() if line.strip(" \t`")]
    if any(_FAIL.match(line) for line in lines):
        return "fail"
    return "pass" if lines and _PASS.fullmatch(lines[-1]) and not read_report(message).bad_news else None
