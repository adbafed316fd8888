"""What is wrong or weak in a plan's files."""

from typing import NamedTuple, Unpack

from treadle.api.options import Options, PlanSource
from treadle.api.plans import read
from treadle.formats.lint import lint
from treadle.plan.model import Finding, Plan


class Review(NamedTuple):
    plan: Plan
    findings: list[Finding]

    def lint(self, strict: bool = False) -> list[Finding]:
        """The errors and the warnings. With `strict`, all are errors."""
        found = (finding for finding in self.findings if finding.severity != "note")
        return [finding._replace(severity="error") if strict else finding for finding in found]


def review(plan: PlanSource, **options: Unpack[Options]) -> Review:
    """What is wrong or weak in a plan's files. Its problems are findings here, and are not raised."""
    loaded, problems = read(plan, options)
    return Review(loaded, lint(loaded, problems))
