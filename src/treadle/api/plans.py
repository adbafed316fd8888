"""Loading plans."""

from pathlib import Path
from typing import NamedTuple, Unpack

from treadle.api.find import repository
from treadle.api.options import Options, PlanSource, StrPath, as_paths, as_source, plan_options, repo_option
from treadle.formats import promptgrinder
from treadle.formats.files import Files
from treadle.formats.lint import lint
from treadle.formats.load import load_plan
from treadle.formats.settings import read_config
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Finding, Furnishing, Plan


class Review(NamedTuple):
    plan: Plan
    findings: list[Finding]

    def lint(self, strict: bool = False) -> list[Finding]:
        """The errors and the warnings. With `strict`, all are errors."""
        found = (finding for finding in self.findings if finding.severity != "note")
        return [finding._replace(severity="error") if strict else finding for finding in found]


def load(plan: PlanSource, **options: Unpack[Options]) -> Plan:
    """Read a plan and the settings that apply to it. Raises `Refused` with every problem."""
    loaded, problems = _load(plan, options)
    if problems:
        raise Refused(*problems)
    return loaded


def review(plan: PlanSource, **options: Unpack[Options]) -> Review:
    """What is wrong or weak in a plan's files. Its problems are findings here, and are not raised."""
    loaded, problems = _load(plan, options)
    return Review(loaded, lint(loaded, problems))


def _load(plan: PlanSource, options: Options) -> tuple[Plan, list[Problem]]:
    root = (
        repository(repo_option(as_paths(plan), options), as_paths(plan))
        or Path(options.get("repo", ".")).resolve()
    )
    try:
        return load_plan(as_source(plan), root, plan_options(options))
    except OSError as error:  # as for a path that is too long
        raise Refused(
            Problem(f"cannot read it: {error.strerror}", file=error.filename and str(error.filename))
        ) from None


def run_folder_settings(repo: StrPath | None) -> promptgrinder.RunFolder:
    """PromptGrinder's settings for its `run-folder` command. Their problems are found when the plan loads."""
    return promptgrinder.merged(Files(), repository(repo) or Path(repo or ".")).run_folder


def furnishing(root: Path) -> Furnishing:
    """What the project's settings say that a new worktree needs."""
    files = Files()
    config = read_config(files, root, folder=True)
    if files.problems:
        raise Refused(*files.problems)
    return config.furnishing
