"""Whether an agent's traits fit what a step asks of it."""

from typing import get_args

from treadle.agents.base import Readiness
from treadle.agents.traits import Capability, Option, Traits
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem


def fit(spec: AgentSpec, traits: Traits, source: str | None = None) -> Readiness:
    """What the step cannot do without is a problem. What would only have guided the agent is a warning."""
    if traits.pretends:
        return Readiness()
    hint = "choose an agent that has it: treadle engines"
    needs: dict[Capability, object] = {"images": spec.images, "output_schema": spec.output_schema}
    problems = [
        Problem(f"this step needs the capability {need!r}, which {spec.name} lacks", hint, source)
        for need, asked in needs.items()
        if asked and need not in traits.can
    ]
    unused = [key for key in get_args(Option) if getattr(spec, key) and key not in traits.honours]
    if "network" in unused and not _confined(spec, traits):
        unused.remove("network")  # nothing keeps the network from it
    wishes = {"web_search": spec.web_search, "approval": spec.approval != "never"}
    unused += [key for key, asked in wishes.items() if asked and key not in traits.can]
    causes = [f"{spec.name} has no {key!r}, so it is not used" for key in unused]
    if spec.sandbox == "read-only" and not traits.can & {"sandbox", "read_only"}:
        causes.append(f"{spec.name} has no sandbox, so treadle cannot keep it read-only")
    return Readiness(problems, list(map(Problem, causes)))


def rights(spec: AgentSpec, traits: Traits) -> str:
    """What the agent may do, as the start of a run says it."""
    if "sandbox" in traits.can:
        if traits.own_network and _confined(spec, traits):
            return f"sandbox {spec.sandbox}, with the network as its own settings have it"
        return f"sandbox {spec.sandbox}{', with network' if spec.network else ''}"
    if spec.sandbox == "read-only" and "read_only" in traits.can:
        return "no sandbox; its tools that edit or run commands are off"
    return "no sandbox"


def _confined(spec: AgentSpec, traits: Traits) -> bool:
    return "sandbox" in traits.can and spec.sandbox != "danger-full-access"
