"""Having an agent propose a plan. Nothing that it proposes is run."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from treadle import agents
from treadle.api import StrPath
from treadle.api.ask import Unanswered, ask
from treadle.api.find import checkout
from treadle.api.lint import review
from treadle.api.new import refuse_taken
from treadle.formats import editing
from treadle.formats.files import Files
from treadle.formats.lists.items import id_from
from treadle.formats.schema import Invalid
from treadle.formats.scopes import scope_findings
from treadle.formats.stacks import proposed_checks
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import Problem, Refused
from treadle.plan.usage import Usage

ROUNDS = 3
_PROMPT = """# Propose a Plan

Study this repository, and change nothing in it. Then split the goal below into a few steps. Each step is \
given to a coding agent that sees the goal and that step's text. Its work is committed if its checks pass.

- id: a few lower-case words with hyphens.
- title: the subject of its commit, in the imperative.
- task: what to do, in Markdown. Name each file or folder that it is to make.
- depends_on: the ids of the earlier steps that it builds on. Other steps may run beside it, so their paths \
must not overlap with its own.
- allowed_paths: all that it may change, its tests included, as patterns from the repository's root, like \
src/shop/** or tests/test_cart.py. There are no braces and no negation.
- verify: shell commands, run at the root, that fail now and pass once the step is done. Use the project's \
own tools. Every step leaves the project's tests passing.{checks}

Answer with one JSON object and nothing else:

{{"steps": [{{"id": "", "title": "", "task": "", "depends_on": [], "allowed_paths": [], "verify": []}}]}}

# The Goal

{goal}
"""
_AGAIN = """
# Your Last Answer

{answer}

# Its Problems

{problems}

Answer again with the whole plan, with these problems solved.
"""


class _Step(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    title: str
    task: str
    depends_on: list[str]
    allowed_paths: list[str]
    verify: list[str]


_SCHEMA = {
    "type": "object",
    "properties": {"steps": {"type": "array", "items": msgspec.json.schema(_Step)["$defs"]["_Step"]}},
    "required": ["steps"],
    "additionalProperties": False,
}


class Draft(NamedTuple):
    folder: Path
    #: What kept the last answer from being valid. Its files are written all the same, if it had any.
    problems: list[str]
    warnings: list[str]
    rounds: int
    usage: Usage


def draft(
    goal: StrPath,
    folder: StrPath | None = None,
    *,
    repo: StrPath | None = None,
    rounds: int = ROUNDS,
    on_progress: Callable[[str], object] = lambda _: None,
    **agent: object,
) -> Draft:
    """`goal` is a sentence, or a file that holds it. `agent` is any of agent, model, effort and sandbox."""
    root = checkout(repo)
    if rounds < 1:
        raise Refused(Problem("--rounds must be 1 or more"))
    name, text = _read_goal(os.fspath(goal))
    target = Path(folder).expanduser() if folder else root / "tasks" / id_from(name)
    refuse_taken(target)
    checks = "; ".join(proposed_checks(root))
    first = prompt = _PROMPT.format(goal=text, checks=checks and f" Those seem to run with: {checks}")
    usage = Usage()
    best: tuple[Path, list[str], list[str]] | None = None
    with tempfile.TemporaryDirectory(prefix="treadle-") as scratch:
        for round in range(1, rounds + 1):
            on_progress(f"asking the agent (round {round} of at most {rounds})")
            try:
                answer = ask(prompt, root, root, _SCHEMA, **agent)
            except Unanswered as silence:
                if not best:
                    raise
                on_progress(str(silence))  # an earlier answer has been paid for
                break
            usage = usage.plus(answer.usage)
            problems, weak = _try(answer.message, text, trial := Path(scratch, str(round)).resolve(), root)
            if not best or (trial.exists() and (best[1] or not problems)):
                best = (trial, problems, weak)
            if not (flaws := problems + weak):
                break
            on_progress("\n".join(f"  {flaw}" for flaw in flaws))
            prompt = first + _AGAIN.format(answer=answer.message, problems="\n".join(f"- {f}" for f in flaws))
        assert best
        if best[0].exists():
            refuse_taken(target)
            shutil.copytree(best[0], target, dirs_exist_ok=True)
    warnings = [*map(str, answer.warnings), *best[2]]
    if "sandbox" not in agents.agent(AgentSpec(answer.agent.partition(":")[0])).TRAITS.can:
        warnings.append(f"{answer.agent} has no sandbox, so it was only asked not to write; see: git status")
    return Draft(target, best[1], warnings, round, usage)


def _read_goal(goal: str) -> tuple[str, str]:
    """A name for the plan, and the goal's text."""
    name, path, files = goal, Path(os.path.expanduser(goal)), Files()
    if os.path.isfile(path) or re.fullmatch(r"\S+\.(md|txt)", goal):
        try:
            name, goal = path.stem, files.text(path)
        except Invalid:
            raise Refused(*files.problems) from None
    if not goal.strip():
        raise Refused(Problem("the goal is blank", "say what to build, or name a file that does"))
    return name, goal.strip()


def _try(message: str, goal: str, folder: Path, root: Path) -> tuple[list[str], list[str]]:
    """Write the answer as a plan, and load it. Returns what is wrong with it, and what is weak."""
    try:
        steps = msgspec.convert(_proposal(message), list[_Step])
    except msgspec.ValidationError as error:
        return [f"'steps' is not as it was asked for: {error}"], []
    if not steps:
        return ['the answer has no JSON object with a list of "steps"'], []
    files = {"00-specification.md": f"---\n---\n# The Goal\n\n{goal}\n"}
    for number, step in enumerate(steps, 1):
        keys = {"id": step.id, "depends_on": step.depends_on, "allowed_paths": step.allowed_paths}
        front = editing.dump(keys | ({"verify": step.verify} if step.verify else {}))
        body = f"# {' '.join(step.title.split())}\n\n{step.task.strip()}\n"
        files[f"{number}0-implement-{id_from(step.id)}.md"] = f"---\n{front}---\n{body}"
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace")
    plan, findings = review(folder, repo=root)
    problems = [f"{step.id}: 'task' is blank" for step in steps if not step.task.strip()]
    problems += [
        f"{step.id}: 'verify' has no real check" for step in steps if all(map(_is_idle, step.verify))
    ]
    weak: list[str] = []
    for finding in (*findings, *scope_findings(plan)):
        if finding.severity != "note" and finding.kind != "prompt_without_verify":
            said = f"{os.path.basename(finding.file or '')}: {finding.message}"
            (problems if finding.severity == "error" else weak).append(said)
    return problems, weak


def _proposal(message: str) -> object:
    """Agents put words and fences around their JSON."""
    for start in reversed([*re.finditer(r'\{\s*"steps"', message)]):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(message, start.start())[0]["steps"]
    return []


def _is_idle(command: str) -> bool:
    return bool(re.fullmatch(r"\s*(|true|:|exit 0|echo\b[^|&;]*)\s*", command))
