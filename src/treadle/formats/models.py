"""`models.yaml`, and the choice of a model for each agent that may work on a step."""

import os
from typing import Annotated, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from treadle import agents
from treadle.formats.project import Project
from treadle.formats.schema import From, Invalid
from treadle.formats.values import not_empty
from treadle.plan.errors import some, suggest
from treadle.plan.model import AgentSpec, Cost, ModelNeeds, Step

_PLACES = (".treadle/models.yaml", ".promptgrinder/models.yaml")
_CARRIED = (
    "sandbox", "approval", "network", "web_search", "images", "writable", "system_prompt",
    "append_system_prompt",
)  # fmt: skip
_rank = get_args(Cost).index


def _agent_name(name: str) -> str:
    if name not in agents.NAMES:
        raise ValueError(f"unknown agent {name!r}", suggest(name, agents.NAMES))
    return name


class Model(Struct, frozen=True):
    id: str
    cost: Cost
    capabilities: tuple[str, ...] = ()
    agent: Annotated[str, From(str, _agent_name)] | None = None

    def __post_init__(self) -> None:
        if not self.id.strip():
            raise ValueError("a model's 'id' is blank")

    def flaw(self, needs: ModelNeeds) -> str | None:
        if needs.max_cost and _rank(self.cost) > _rank(needs.max_cost):
            return f"costs {self.cost}, over the max_cost of {needs.max_cost}"
        lacking = [name for name in needs.capabilities if name not in self.capabilities]
        return f"lacks {some(lacking)}" if lacking else None


class Policy(Struct, frozen=True):
    version: Literal["1"]
    models: Annotated[tuple[Model, ...], From(list[Model], not_empty)]
    default: str | None = None

    def choose(self, spec: AgentSpec, needs: ModelNeeds, own: str) -> str:
        """`own` is the step's agent: a model with no `agent` goes to another one only by name."""
        owners = (spec.name, None) if spec.model or spec.name == own else (spec.name,)
        listed = {model.id: model for model in self.models if model.agent in owners}
        if spec.model:
            if spec.model not in listed:
                cause = f"the model {spec.model!r} is not listed for {spec.name} in models.yaml"
                raise ValueError(cause, suggest(spec.model, listed))
            if flaw := listed[spec.model].flaw(needs):
                raise ValueError(f"the model {spec.model!r} {flaw}", "name another, or change what is asked")
            return spec.model
        if not listed:
            cause = f"models.yaml lists no model for {spec.name}"
            raise ValueError(cause, f"add one with 'agent: {spec.name}'")
        if not needs.asks and self.default in listed:
            return listed[self.default].id
        if fitting := [(_rank(model.cost), name) for name, model in listed.items() if not model.flaw(needs)]:
            return min(fitting)[1]
        flaws = some(f"{name} {model.flaw(needs)}" for name, model in listed.items())
        raise ValueError(f"no model in models.yaml fits: {flaws}", "list one that does, or ask for less")


def choose_models(project: Project, steps: list[Step]) -> list[Step]:
    """The steps, each with its agent, escalation and reviewer settled. Problems go to `project.files`."""
    if project.config.model_policy == "all":
        steps = [s if s.is_command else replace(s, model_needs=s.model_needs or ModelNeeds()) for s in steps]
    try:
        policy = _read(project) if any(step.model_needs for step in steps) else None
    except Invalid:
        return steps
    return [step if step.skip or step.is_command else _settled(project, policy, step) for step in steps]


def _read(project: Project) -> Policy | None:
    paths = [project.root / place for place in _PLACES]
    files = project.files
    for misnamed in filter(os.path.exists, (path.with_suffix(".yml") for path in paths)):
        raise files.reader(misnamed).problem(0, "this file is not read", "rename it to models.yaml")
    if not (path := next(filter(os.path.lexists, paths), None)):
        return None
    known, reader = len(files.problems), files.reader(path)
    if not (node := files.yaml(path)):
        raise Invalid if len(files.problems) > known else reader.problem(0, "it lists no models")
    policy: Policy = reader.read(node, Policy, "the file")
    agents_of: dict[str, list[str | None]] = {}
    for model in policy.models:
        others = agents_of.setdefault(model.id, [])
        if others and (model.agent is None or {None, model.agent} & {*others}):
            raise reader.problem(node.line_of("models"), f"the model {model.id!r} is listed twice")
        others.append(model.agent)
    if policy.default and policy.default not in agents_of:
        cause = f"the default {policy.default!r} is not listed"
        raise reader.problem(node.line_of("default"), cause, suggest(policy.default, agents_of))
    return policy


def _settled(project: Project, policy: Policy | None, step: Step) -> Step:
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
    if not (policy or step.escalate or step.review):
        return step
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
