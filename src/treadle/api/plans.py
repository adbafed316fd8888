"""Loading plans."""

from pathlib import Path
from typing import Unpack

from treadle.api.find import repository
from treadle.api.options import Options, PlanPaths, StrPath, as_paths, plan_options
from treadle.formats import promptgrinder
from treadle.formats.files import Files
from treadle.formats.load import load_plan
from treadle.formats.settings import read_config
from treadle.plan.errors import Refused
from treadle.plan.model import Furnishing, Plan


def load(plan: PlanPaths, **options: Unpack[Options]) -> Plan:
    """Read a plan and the settings that apply to it. Raises `Refused` with every problem."""
    paths = as_paths(plan)
    root = repository(options.get("repo"), paths) or Path(options.get("repo", ".")).resolve()
    loaded, problems = load_plan(paths, root, plan_options(options))
    if problems:
        raise Refused(*problems)
    return loaded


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
