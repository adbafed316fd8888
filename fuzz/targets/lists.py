"""A task list, through the loader. A tick marks one item as done, and changes nothing else."""

import json
import random
from pathlib import Path

from targets import shapes

import treadle.formats.folders
import treadle.formats.lists.steps  # noqa: F401  (the loader would import it too late to be traced)
from treadle.formats.load import load_plan
from treadle.plan.errors import Refused
from treadle.plan.model import TICKED

PIECES = [
    "\n- [ ] ",
    "\n  - [x] ",
    "\n1. [~] ",
    "T001",
    "T002-T005",
    " [P] ",
    "depends on ",
    " blocks ",
    "\n## ",
]
PIECES += [
    "\n### Task 1: ",
    "\n### Tests\n",
    "\n```\n",
    "<!--",
    "-->",
    "\n---\n",
    "\r",
    "\r\n",
    "\ufeff",
    "\xa0",
]
PIECES += ["write failing tests", "[VERIFY]", "`", "**", "\0", "\x0c", "\u2028"]


def mutate(data, dice):
    at = dice.randrange(len(data) + 1)
    return shapes.mutate(data, dice) or data[:at] + dice.choice(PIECES).encode() + data[at:]


def check(data):
    is_json = data.removeprefix("\ufeff".encode()).lstrip()[:1] in (b"{", b"[")
    path = Path("tasks.json" if is_json else "plan.md")
    before = _steps(path, data)
    if not (open_steps := [step for step in before.values() if step.tick and not step.skip]):
        return
    step = random.Random(data).choice(open_steps)
    ticked = step.tick(data)
    assert ticked is not None, "the step is not found in its own list"
    if is_json:
        assert _unmarked(data) == _unmarked(ticked)
    else:
        pairs = zip(data.decode(), ticked.decode(), strict=True)
        assert all(old == new or (old in " \xa0~" and new == "x") for old, new in pairs)
    after = _steps(path, ticked)
    assert _facts(after) == _facts(before)
    assert _done(after) == _done(before) | {step.id} or ticked == data  # a ralphex task may have no box
    assert step.tick(ticked) == ticked


def _steps(path, data):
    path.write_bytes(data)
    try:
        plan, problems = load_plan([path], Path.cwd(), {"verify": ["true"]})
    except Refused:
        return {}
    return {} if problems else {step.id: step for step in plan.steps}


def _facts(steps):
    return {id: step.fingerprint for id, step in steps.items()}


def _done(steps):
    return {id for id, step in steps.items() if step.skip == TICKED}


def _unmarked(data):
    def members(pairs):
        return [pair for pair in pairs if pair[0] not in ("status", "passes")]

    return json.loads(data, object_pairs_hook=members, parse_constant=str)
