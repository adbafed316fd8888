"""Reading an agent's final message: its completion report, and its failure report."""

import re
from typing import Any, NamedTuple

_FIELDS = {
    "Failure category": "category",
    "Failure summary": "summary",
    "Evidence report": "evidence_report",
    "Next action": "next_action",
}
_LISTS = {"Feature evidence": "feature_evidence", "Blocking checks": "blocking_checks"}


class Report(NamedTuple):
    statuses: list[str]
    safes: list[str]
    bail: str | None

    @property
    def passes(self) -> bool:
        return (self.statuses, self.safes) == (["pass"], ["yes"])

    @property
    def closes_gate(self) -> bool:
        return (self.statuses, self.safes) == (["blocked"], ["no"])

    @property
    def bad_news(self) -> str | None:
        """It counts even in a report that is otherwise malformed, as in `STATUS: BLOCKED, no key`."""
        for status in self.statuses:
            if found := re.match(r"\W*(blocked|partial)\b", status):
                return f"STATUS: {found[1].upper()}"
        if any(re.match(r"\W*no\b", safe) for safe in self.safes):
            return "NEXT_PROMPT_SAFE: no"
        return self.bail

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
    return message.replace(prompt.strip(), "") if re.search("STATUS|SAFE|BAIL", prompt) else message


def read_report(message: str) -> Report:
    found: dict[str, list[str]] = {"STATUS": [], "NEXT_PROMPT_SAFE": []}
    for line in message.splitlines():
        line = line.strip()
        if len(line) > 2 and line[0] == line[-1] == "`":
            line = line[1:-1]
        key, colon, value = line.partition(":")
        if colon and key.strip() in found:
            found[key.strip()].append(value.strip().lower())
    last = message.strip().rpartition("\n")[2].strip()
    return Report(found["STATUS"], found["NEXT_PROMPT_SAFE"], last if last.startswith("BAIL:") else None)


def read_failure_report(message: str) -> dict[str, Any]:
    """The fields that the agent gave. A nested bullet stays with the one above it."""
    report: dict[str, Any] = {}
    bullets: list[str] | None = None
    for line in message.splitlines():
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
        elif line.strip():
            bullets = None
    return report
