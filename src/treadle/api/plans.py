"""Loading plans."""

from typing import Unpack

from treadle.api.find import project_folder
from treadle.api.options import Options, PlanSource, as_paths, as_source, plan_options, repo_option
from treadle.formats.load import load_plan
from treadle.plan.errors import Problem, Refused
from treadle.plan.model import Plan


def load(plan: PlanSource, **options: Unpack[Options]) -> Plan:
    """Read a plan and the settings that apply to it. Raises `Refused` with every problem."""
    loaded, problems = read(plan, options)
    if problems:
        raise Refused(*problems)
    return loaded


def read(plan: PlanSource, options: Options) -> tuple[Plan, list[Problem]]:
    """As much of it as could be read, and its problems."""
    root = project_folder(repo_option(as_paths(plan), options), as_paths(plan))
    try:
        return load_plan(as_source(plan), root, plan_options(options))
    except OSError as error:  # as for a path that is too long
        cause = f"cannot read it: {error.strerror}"
        raise Refused(Problem(cause, file=error.filename and str(error.filename))) from None
