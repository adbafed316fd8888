"""Reading an agent's final message: its completion report, and its failure report."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_FIELDS = {
    "Failure category": "category",
    "Failure summary": "summary",
    "Evidence report": "evidence_report",
    "Next action": "next_action",
}
_LISTS = {"Feature evidence": "feature_evidence", "Blocking checks": "blocking_checks"}
_LINE = re.compile(r"\S[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*")
#: A key in bold, in a list or as a heading.
_DRESSED = re.compile(r"(?:[-+*_#`•\s]|\d+[.)]){0,200}(STATUS|NEXT_PROMPT_SAFE|BAIL)[*_`\s]*:(.*)")


class Report(NamedTuple):
    statuses: list[str]
    safes: list[str]
    #: It counts even in a report that is otherwise malformed, as in `**STATUS: BLOCKED**, no key`.
    bad_news: str | None

    @property
    def passes(self) -> bool:
        return (self.statuses, self.safes) == (["pass"], ["yes"])

    @property
    def closes_gate(self) -> bool:
        return (self.statuses, self.safes) == (["blocked"], ["no"])

    @property
    def flaw(self) -> str:
        """Why a report that holds no bad news does not pass."""
        for key, values, good in (("STATUS", self.statuses, "pass"), ("NEXT_PROMPT_SAFE", self.safes, "yes")):
            if len(values) != 1:
                return f"it has {len(values) or 'no'} {key} line{'s' if values else ''}"
            if values != [good]:
                return f"its {key} is {values[0][:60]!r}"
        return "it passes"


def without_echo(message: str, prompt: str) -> str:
    """An agent that repeats its prompt has not said what the prompt says."""
    if not re.search("STATUS|SAFE|BAIL", echo := prompt.strip()):
        return message
    if "\n" in echo:
        return message.replace(echo, "")
    return "\n".join(line for line in message.split("\n") if line.strip() != echo)


def _plain(message: str) -> str:
    """Without what a reader would not see: colours, a byte order mark, and the kind of a space."""
    return re.sub(r"\x1b\[[0-9;]*m|\ufeff", "", message).replace("\xa0", " ")


def _lines(message: str) -> Iterator[str]:
    """Those that are not blank, one at a time, since there may be millions."""
    return (line[0].rstrip() for line in _LINE.finditer(message))


def read_report(message: str) -> Report:
    message = _plain(message)
    found: dict[str, list[str]] = {"STATUS": [], "NEXT_PROMPT_SAFE": []}
    for line in _lines(message):
        if len(line) > 2 and line[0] == line[-1] == "`":
            line = line[1:-1]
        key, colon, value = line.partition(":")
        if colon and key.strip() in found:
            found[key.strip()].append(value.strip().lower())
    return Report(found["STATUS"], found["NEXT_PROMPT_SAFE"], _bad_news(message))


def _bad_news(message: str) -> str | None:
    marked, last = list[tuple[str, str]](), None
    for line in _lines(message):
        if last := _DRESSED.match(line):
            marked.append((last[1], last[2]))
    for key, words in (("STATUS", ("BLOCKED", "PARTIAL")), ("NEXT_PROMPT_SAFE", ("no",))):
        for value in (value for its, value in marked if its == key):
            for word in words:
                if re.match(rf"(?i)[\W_]*{word}_*\b", value):
                    return f"{key}: {word}"
    return f"BAIL: {last[2].strip('* ')}".rstrip() if last and last[1] == "BAIL" else None


def read_failure_report(message: str) -> dict[str, Any]:
    """The fields that the agent gave. A nested bullet stays with the one above it."""
    report: dict[str, Any] = {}
    bullets: list[str] | None = None
    for line in map(str.rstrip, _plain(message).splitlines()):
        key, _, value = (part.strip() for part in line.partition(":"))
        if key in _FIELDS:
            report[_FIELDS[key]], bullets = value, None
        elif key in _LISTS:
            bullets = report[_LISTS[key]] = [value] if value else []
        elif bullets is not None and (bullet := re.match(r"(\s*)[-*] +(.*)", line)):
            if bullet[1] and bullets:
                bullets[-1] += f"; {bullet[2]}"
            else:
                bullets.append(bullet[2])
        elif [*report][-1:] == ["next_action"] and line.startswith("- "):
            report["next_action"] += f"\n{line}"
        elif line.strip():
            bullets = None
    return report
