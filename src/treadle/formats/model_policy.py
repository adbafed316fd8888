"""`models.yaml`: the models that a project allows, with their costs and capabilities."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Struct

from treadle import agents
from treadle.formats.files import Files
from treadle.formats.schema import From, Invalid
from treadle.formats.values import not_empty
from treadle.plan.agent import AgentSpec, Cost, ModelNeeds
from treadle.plan.errors import some, suggest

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


def read_policy(files: Files, path: Path) -> Policy:
    """Raises `Invalid`."""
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
