"""The choice of a model for each agent that may work on a step."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from treadle import agents
from treadle.formats.project import Project
from treadle.formats.schema import Invalid
from treadle.plan.agent import AgentSpec, ModelNeeds
from treadle.plan.errors import some
from treadle.plan.model import Step

if TYPE_CHECKING:  # most projects have none
    from treadle.formats.model_policy import Policy

_PLACES = (".treadle/models.yaml", ".promptgrinder/models.yaml")
_CARRIED = (
    "sandbox", "approval", "network", "web_search", "images", "writable", "system_prompt",
    "append_system_prompt",
)  # fmt: skip


def choose_models(project: Project, steps: Sequence[Step]) -> Sequence[Step]:
    """The steps, each with its agent, escalation and reviewer settled. Problems go to `project.files`."""
    if project.config.model_policy == "all":
        steps = [s if s.is_command else replace(s, model_needs=s.model_needs or ModelNeeds()) for s in steps]
    try:
        policy = _read(project) if any(step.model_needs for step in steps) else None
    except Invalid:
        return steps
    return [_settled(project, policy, step) if _has_a_choice(step, policy) else step for step in steps]


def _read(project: Project) -> "Policy | None":
    paths = [project.root / place for place in _PLACES]
    for misnamed in filter(os.path.exists, (path.with_suffix(".yml") for path in paths)):
        raise project.files.reader(misnamed).problem(0, "this file is not read", "rename it to models.yaml")
    if not (path := next(filter(os.path.lexists, paths), None)):
        return None
    from treadle.formats.model_policy import read_policy

    return read_policy(project.files, path)


def _has_a_choice(step: Step, policy: "Policy | None") -> bool:
    asks = step.model_needs and step.model_needs.asks
    return bool(policy or asks or step.escalate or step.review) and not (step.skip or step.is_command)


def _settled(project: Project, policy: "Policy | None", step: Step) -> Step:
    reader, needs = project.files.reader(step.source), step.model_needs
    line = needs.line if needs else 0

    def chosen(spec: AgentSpec, needs: ModelNeeds | None, key: str = "") -> AgentSpec:
        if spec.name in ("cmd", "streamed"):
            if spec.model:
                reader.problem(line, f"{key}a cmd: agent takes no model", f"write AGENT:{spec.model}")
            elif needs and policy:
                project.files.reader("models.yaml").warn(0, "a cmd: agent takes no model, so none is chosen")
            return spec
        try:
            return (
                replace(spec, model=policy.choose(spec, needs, step.agent.name)) if policy and needs else spec
            )
        except ValueError as error:
            reader.problem(line, key + error.args[0], error.args[1])
            return spec

    if needs and needs.asks and not policy:
        cause = "'max_cost' and 'capabilities' need a list of models to choose from"
        reader.problem(line, cause, f"write {_PLACES[0]}, or name a 'model' instead")
    repair = step.recovery.repair
    if unused := step.escalate[repair.max_attempts if repair.enabled else 0 :]:
        cause = f"'escalate' never reaches {some(spec.label for spec in unused)}: there are too few repairs"
        reader.warn(line, cause, "raise recovery.repair.max_attempts")
    inherited = step.escalate is project.config.escalate
    later = of_agent(step.escalate, project.config.agent if inherited else None)
    reviewer = step.review and read_only(project, step.review)
    return replace(
        step,
        agent=chosen(step.agent, needs),
        escalate=tuple(chosen(_successor(project, step.agent, to), needs, "'escalate': ") for to in later),
        review=reviewer and chosen(reviewer, needs and ModelNeeds(), "'review': "),
    )


def of_agent(escalate: tuple[AgentSpec, ...], agent: AgentSpec | None) -> tuple[AgentSpec, ...]:
    """A bare model is for the agent that was named beside it, whichever one starts the step."""
    return tuple(replace(agent, model=to.model) if agent and not to.name else to for to in escalate)


def read_only(project: Project, spec: AgentSpec) -> AgentSpec:
    """An agent that only gives an opinion. The flag, and no key, is the remedy where no sandbox can start."""
    lifted = project.flags.sandbox == "danger-full-access" and "sandbox" in agents.agent(spec).TRAITS.can
    return replace(
        spec,
        program=spec.program or project.program(spec.name),
        sandbox="danger-full-access" if lifted else "read-only",
    )


def _successor(project: Project, own: AgentSpec, to: AgentSpec) -> AgentSpec:
    """It has the step's rights and inputs. An effort, a profile or an argument is for one agent only."""
    if to.name in ("", own.name):
        return replace(own, model=to.model, program=to.program or own.program)
    carried = {key: getattr(own, key) for key in _CARRIED}
    return replace(to, program=to.program or project.program(to.name), **carried)
