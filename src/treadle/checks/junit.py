"""Judging a suite that was red before the run by its JUnit report."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from treadle.plan.clauses import Clause, Command
from treadle.plan.errors import some

Tests = dict[str, Literal["passed", "failed", "skipped"]]


def report_name(clause: Clause) -> str | None:
    """The path or pattern in the command's `junit` key, or after a flag such as `--junitxml`."""
    if not isinstance(clause, Command):
        return None
    flag = re.search(r"""--junit(?:-?xml|-?file)?[= ] *(?:'([^']+)'|"([^"]+)"|([^\s;&|]+))""", str(clause))
    return clause.junit or (next(filter(None, flag.groups())) if flag else None)


class Report:
    """Made before the check runs, so that a report from an earlier run is never read."""

    def __init__(self, name: str, cwd: Path, env: Mapping[str, str]) -> None:
        expanded = re.sub(r"\$\{?(\w+)\}?", lambda found: env.get(found[1], ""), name)
        self._pattern = os.path.join(glob.escape(str(cwd)), os.path.expanduser(expanded))
        self._old = self._files()

    def _files(self) -> set[tuple[str, int]]:
        return {(path, os.stat(path).st_mtime_ns) for path in glob.glob(self._pattern, recursive=True)}

    def read(self) -> Tests | None:
        from xml.etree import ElementTree

        tests: Tests = {}
        try:
            for path, _ in sorted(self._files() - self._old):
                for case in ElementTree.parse(path).iter("testcase"):
                    name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
                    tags = {child.tag for child in case}
                    if tests.get(name) != "failed":  # a name may be used twice
                        tests[name] = (
                            "failed"
                            if tags & {"failure", "error"}
                            else "skipped"
                            if "skipped" in tags
                            else "passed"
                        )
        except (OSError, ElementTree.ParseError):
            return None
        return tests or None


def regressions(before: Tests, now: Tests, *, vanished_count: bool) -> str | None:
    failing = [name for name, state in now.items() if state == "failed" and before.get(name) != "failed"]
    gone = [
        name for name, state in before.items() if state != "skipped" and now.get(name, "skipped") == "skipped"
    ]
    kinds = {"newly failing": failing, "no longer run": gone if vanished_count else []}
    return "; ".join(f"{what}: {some(names, 20)}" for what, names in kinds.items() if names) or None
