"""From expanded stages to the Plan's groups and loops, with an address for each."""

import re
from itertools import count

from treadle.formats.pipelines import clients
from treadle.formats.pipelines.expand import Expanded
from treadle.formats.pipelines.keys import Contract, Options, StageKeys, Wires
from treadle.formats.pipelines.steps import Placed, Stepper
from treadle.formats.schema import Reader, keys_of, only
from treadle.plan.agent import AgentSpec
from treadle.plan.flow import Leaf, Loop, Parallel, Sequence, Stage
from treadle.plan.model import Step
from treadle.plan.words import Words

_PASSES = 3
_LEAVES = ("agent", "exec", "approval", "child")
#: Keys that are an error on any other type of stage.
_ONLY_FOR = {
    **dict.fromkeys(("max_concurrent", "cancel_on_bail", "bail_policy"), ("parallel", "a parallel group")),
    **dict.fromkeys(keys_of(Contract), ("agent", "an agent stage")),
}
#: Keys that other types ignore, with a warning.
_HEEDED_BY = {
    **dict.fromkeys(keys_of(Wires), _LEAVES),
    **dict.fromkeys(("max-iterations", "stop_when_exists"), ("loop",)),
    "prompt": ("agent", "approval"),
    "body": ("sequence", "loop", "parallel"),
}


def read_client(reader: Reader, line: int, text: str | None) -> AgentSpec | None:
    if not text:
        return None
    try:
        spec, unused = clients.client(text)
    except ValueError as error:
        reader.problem(line, *error.args[:2])
        return None
    for key in unused:
        reader.warn(line, f"the client's {key!r} is not used")
    return spec


class Tree:
    def __init__(self, stepper: Stepper, jobs: int | None) -> None:
        """`jobs` caps each parallel group."""
        self._stepper, self._jobs = stepper, jobs
        self.steps: dict[str, Step] = {}

    def body(
        self, stages: list[Expanded], prefix: str, client: AgentSpec | None, parallel: bool | None = None
    ) -> tuple[Stage, ...]:
        """`parallel` is true for a parallel group's own children, and false further inside one."""
        keys = [one.origin.reader.over(StageKeys(), only(one.node, StageKeys), "a stage") for one in stages]
        explicit = {its.name for its in keys}
        slots: set[str] = set()
        bound: dict[str, tuple[str, str]] = {}
        made = []
        for stage, its in zip(stages, keys, strict=True):
            reader, line = stage.origin.reader, stage.node.line
            slot = _unique(
                (its.name or stage.label).replace("/", "-"), slots, set() if its.name else explicit
            )
            if parallel and its.name and (slot != its.name or not re.fullmatch(r"[\w-]+", slot, re.ASCII)):
                reader.problem(
                    line, f"a parallel child needs a name of its own, of A-Z, 0-9, _ and -: {its.name!r}"
                )
            slots.add(slot)
            own = read_client(reader, stage.node.line_of("client"), its.client) or client
            options = reader.over(Options(), only(stage.node.get("options"), Options), "'options'")
            placed = Placed(stage, its, options, its.name or slot, prefix + slot, own)
            made.append(self._stage(placed, slot, parallel))
            if not parallel and isinstance(made[-1], Leaf):
                _check_outputs(placed, self.steps[placed.address], bound)
        return tuple(made)

    def _stage(self, one: Placed, slot: str, parallel: bool | None) -> Stage:
        stage, keys, reader = one.stage, one.keys, one.stage.origin.reader
        unless, timeout = keys.skip_if_exists, keys.timeout_seconds or None
        _check_keys(one)
        if timeout and not parallel:
            reader.warn(
                stage.node.line_of("timeout_seconds"), "'timeout_seconds' is only for a parallel child"
            )
        if stage.type in _LEAVES:
            self.steps[one.address] = self._stepper.step(one)
            return Leaf(slot=slot, unless=unless, timeout=timeout, step=one.address)
        if not (keys.body or keys.parallel or stage.body):
            reader.problem(
                stage.node.line, f"the {stage.type} {one.name!r} has no stages", "give it a 'body'"
            )
        inside = None if parallel is None else False
        if stage.type == "sequence":
            body = self.body(stage.body, f"{one.address}/", one.client, inside)
            return Sequence(slot=slot, unless=unless, timeout=timeout, body=body)
        if stage.type == "loop":
            return Loop(
                slot=slot,
                unless=unless,
                timeout=timeout,
                body=self.body(stage.body, f"{one.address}/1/", one.client, inside),
                passes=keys.max_iterations or one.options.max_iterations or _PASSES,
                interval=one.options.interval,
                tests_first=not stage.origin.newer,
                until=keys.stop_when_exists,
            )
        if parallel is not None:
            reader.problem(stage.node.line, "a parallel group cannot be inside another")
        return Parallel(
            slot=slot,
            unless=unless,
            body=self.body(stage.body, f"{one.address}/", one.client, parallel=True),
            jobs=min(filter(None, (keys.max_concurrent, self._jobs, len(stage.body) or 1))),
            cancel_on_bail=keys.cancel_on_bail,
            bail_policy=keys.bail_policy,
        )


def _unique(name: str, taken: set[str], reserved: set[str | None]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(one for one in names if one not in taken and one not in reserved)


def _check_keys(one: Placed) -> None:
    stage, reader = one.stage, one.stage.origin.reader
    for key, item in stage.node.entries.items():
        if key in _ONLY_FOR and stage.type != _ONLY_FOR[key][0]:
            reader.problem(item.line, f"only {_ONLY_FOR[key][1]} can have {key!r}")
        elif key in _HEEDED_BY and stage.type not in _HEEDED_BY[key]:
            reader.warn(item.line, f"{key!r} is ignored on a stage of the type {stage.type!r}")
    if stage.type == "loop" and stage.origin.newer and not one.keys.stop_when_exists:
        cause = f"the loop {one.name!r} can only run out of passes, since this file is in the newer grammar"
        reader.warn(stage.node.line, cause, "give it 'stop_when_exists'")


def _check_outputs(one: Placed, step: Step, bound: dict[str, tuple[str, str]]) -> None:
    """`bound` has each key that an earlier sibling binds, with its URI and that sibling."""
    words = Words({"name": one.name})
    for write in (write for write in (step.wiring.writes if step.wiring else ()) if not write.optional):
        key, uri = words.fill(write.key), words.fill(write.uri)
        first, by = bound.setdefault(key, (uri, one.name))
        if first != uri and not one.keys.skip_if_exists:
            hint = "give one another key, or this stage 'skip_if_exists'"
            one.stage.origin.reader.problem(
                one.stage.node.line, f"{by!r} binds {key!r} already, to {first}", hint
            )
