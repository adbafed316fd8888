"""What cannot be sent to a cluster."""

from treadle.plan.errors import Problem
from treadle.plan.model import Plan, with_each_agent


def against_cluster(plan: Plan, against_lanes: str | None) -> list[Problem]:
    if bool(plan.cluster) != bool(plan.remote):
        hint = "give both: --cluster HOST:PORT --remote NAME_OR_URL"
        return [Problem("a cluster needs a Temporal server, and a git remote to carry the code", hint)]
    own_agent = any(step.agent.instance for step in with_each_agent(plan.steps))
    why = "a pipeline" if plan.flow else "an agent that is an object" if own_agent else against_lanes
    hint = "a cluster runs plans of one repository whose steps treadle commits; leave out --cluster"
    return [Problem(f"--cluster does not go with {why}", hint)] if plan.cluster and why else []
