"""What keeps a plan's steps out of lanes, here or on a cluster."""

from msgspec.structs import replace

from treadle.formats.settings import Flags
from treadle.plan.errors import Problem
from treadle.plan.model import Plan, with_each_agent


def fit_lanes(plan: Plan, flags: Flags) -> tuple[Plan, list[Problem]]:
    """Lanes that a flag has asked for in vain are a problem. Those of a config file are just not used."""
    why = _against_lanes(plan, flags)
    if plan.cluster or plan.remote:
        return plan, _against_cluster(plan, why)
    if plan.flow or not why:
        return plan, []
    hint = "use -j 1" + (", or with run-folder: --commit-each" if flags.no_commit else "")
    problem = Problem(f"lanes land commits on one branch, so they do not go with {why}", hint)
    return replace(plan, jobs=1), [problem] if flags.parallel_worktrees or (flags.jobs or 1) > 1 else []


def _against_lanes(plan: Plan, flags: Flags) -> str | None:
    steps = [step for step in plan.steps if not step.skip]
    reasons = {
        "--no-commit": flags.no_commit,
        "--shared-context": flags.shared_context,
        "'repos_clean'": any(step.commit is None for step in steps),
        "'agent_control'": any(step.control for step in steps),
        "several repositories": len(plan.repos) > 1,
    }
    return next((why for why, holds in reasons.items() if holds), None)


def _against_cluster(plan: Plan, against_lanes: str | None) -> list[Problem]:
    if not (plan.cluster and plan.remote):
        hint = "give both: --cluster HOST:PORT --remote NAME_OR_URL"
        return [Problem("a cluster needs a Temporal server, and a git remote to carry the code", hint)]
    own_agent = any(step.agent.instance for step in with_each_agent(plan.steps))
    why = "a pipeline" if plan.flow else "an agent that is an object" if own_agent else against_lanes
    hint = "a cluster runs plans of one repository whose steps treadle commits; leave out --cluster"
    return [Problem(f"--cluster does not go with {why}", hint)] if why else []
