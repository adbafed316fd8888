"""Giving a step the values that it reads."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from treadle.engine.flow.artifacts import Artifacts, Unwired
from treadle.git.repo import Repo
from treadle.plan.flow import Input, Write
from treadle.plan.model import Step
from treadle.plan.naming import safe_name
from treadle.plan.shell_words import with_values
from treadle.plan.words import Words

#: As a source: an input as it was typed, which for a file is its path.
_TYPED = "typed:"
#: Linux takes 128 KiB in one variable.
_VARIABLE_SIZE = 100_000
#: An artifact may hold any bytes, and a prompt may not.
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")


async def wired(
    step: Step, store: Artifacts, built_in: Mapping[str, str], inputs: Mapping[str, Input], repo: Repo
) -> Step:
    """The step with every word filled. Raises `Unwired`."""
    wiring, agent = step.wiring, step.agent
    assert wiring
    model = agent.model or ("" if step.is_command else agent.name)
    given: dict[str, str] = {}

    def words() -> Words:
        return Words(
            {**wiring.words, **given, **paths, **built_in, "name": wiring.name, "model": model}, wiring.loose
        )

    paths: dict[str, str] = {}
    for read in wiring.reads:
        choices = [words().fill(source) for source in read.source.split("|")]
        source = next((source for source in choices[:-1] if store.has(source)), choices[-1])
        typed = inputs.get(source.removeprefix(_TYPED)) if source.startswith(_TYPED) else None
        given[read.name] = (typed.value or "") if typed else await store.read(read, source, repo)
    model = words().fill(model)
    writes = [
        replace(write, key=words().fill(write.key), uri=words().fill(write.uri)) for write in wiring.writes
    ]
    for write in writes:
        paths |= _make_room(write, step.id, store)
    bail = wiring.bail and words().fill(wiring.bail)
    if bail and not wiring.bails_later and (path := store.path(bail)):
        path.unlink(missing_ok=True)
    step = replace(step, wiring=replace(wiring, writes=tuple(writes), bail=bail))
    if not step.is_command:
        agent, *later = (
            replace(spec, writable=(*spec.writable, store.folder))
            for spec in (replace(agent, model=agent.model and model), *step.escalate)
        )
        env = step.env | {"TREADLE_STAGE": wiring.name}
        body = _NOT_TEXT.sub("\ufffd", words().fill(step.body))
        return replace(step, agent=agent, escalate=tuple(later), body=body, env=env)
    if wiring.child:
        return replace(step, agent=replace(agent, args=tuple(f"{k}={v}" for k, v in given.items())))
    if wiring.asks:
        step = replace(step, title=" ".join(words().fill(step.title).split()))
    try:
        script = with_values("" if wiring.asks else step.body, words())
    except ValueError as error:
        raise Unwired(*error.args) from None
    name = wiring.name if re.fullmatch(r"[\w. -]{1,100}", wiring.name) else safe_name(wiring.name)
    agent = replace(
        agent, program=script.text, args=script.values, transcript=store.folder / f"exec-{name}.log"
    )
    variables = {
        name.replace("-", "_"): value
        for name, value in (given | paths).items()
        if len(value.encode(errors="replace")) < _VARIABLE_SIZE and "\0" not in value and "=" not in name
    }
    return replace(step, agent=agent, env=step.env | variables)


def _make_room(write: Write, step: str, store: Artifacts) -> dict[str, str]:
    """The word that stands for its path, if it has one."""
    path = store.path(write.uri) if "{read:" not in write.uri else None
    if path and path.is_relative_to(store.folder):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Unwired(f"the folder for {write.uri} cannot be made: {error.strerror}") from None
    if (
        write.name
        and not write.optional
        and (bound := store.live.get(write.key))
        and bound.by not in ("", step)
    ):
        raise Unwired(f"{write.key} is bound already, by {bound.by}")
    return {write.name: str(path or write.uri)} if write.name else {}
