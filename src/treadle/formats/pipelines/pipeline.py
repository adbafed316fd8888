"""A pipeline file, as a Plan's steps and habits."""

import json
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from treadle.formats.files import Files
from treadle.formats.pipelines import clients, inputs
from treadle.formats.pipelines.expand import Expanded, Expander, Origin
from treadle.formats.pipelines.keys import Bootstrap
from treadle.formats.pipelines.shelf import Shelf, overlay, word_for
from treadle.formats.pipelines.steps import Stepper
from treadle.formats.pipelines.tree import Tree, read_client
from treadle.formats.project import Project
from treadle.formats.schema import Invalid
from treadle.formats.settings import Flags, flag_of, read_config
from treadle.plan.errors import Problem, Refused, some
from treadle.plan.flow import Flow, Input, Sequence
from treadle.plan.model import Plan, Step

_ENV = {
    "GREMLINS_GREMLIN_ID": "{run_id}",
    "GREMLINS_PROJECT_ROOT": "{project_root}",
    "GREMLINS_WORKTREE_PATH": "{cwd}",
    "GREMLINS_ARTIFACT_DIR": "{artifact_dir}",
    "TREADLE_PYTHON": sys.executable,  # for the bundled recipes
}
#: A pipeline decides for itself which stages run, and where.
_NOT_FOR_PIPELINES = ("only", "phase", "from_step", "through", "repair", "keep_going", "parallel_worktrees")


class _Frozen(Struct):
    #: The pipeline and then each graft: its file, and the texts of all that it needs.
    parts: list[tuple[str, dict[str, str]]] = []
    inputs: dict[str, Input] = {}


def read_pipeline(
    files: Files, word: str, root: Path, flags: Flags, kept: str | None
) -> tuple[Project, Plan]:
    """`kept` is the `Flow.frozen` of the run that goes on."""
    frozen = convert(json.loads(kept), _Frozen) if kept else _Frozen()
    parts = [_part(Shelf(files, root, texts), label) for label, texts in frozen.parts]
    for new in filter(None, (None if kept else word, flags.graft)):
        shelf = Shelf(files, root)
        frozen.parts.append((label := shelf.label(shelf.named(new)), shelf.texts))
        parts.append(_part(shelf, label))
    (origin, _), (last, stages) = parts[0], parts[-1]
    keys = origin.keys
    for key in filter(lambda key: getattr(flags, key), _NOT_FOR_PIPELINES):
        flag = "naming steps" if key == "only" else flag_of(key)
        files.problems.append(Problem(f"{flag} does not go with a pipeline"))
    flags = replace(flags, agent=flags.agent or read_client(files.reader("--client"), 0, flags.client))
    project = Project(files, root, "repo", read_config(files, root, None), flags)
    unready: list[Problem] = []
    if not kept or flags.graft:
        unready = _take_inputs(frozen.inputs, last, stages, flags.inputs)
    elif flags.inputs:
        files.problems.append(Problem("a run keeps the inputs that it began with", "start a new one"))
    if kept and flags.graft and replace(last.keys.bootstrap, source={}) != Bootstrap():
        last.reader.warn(last.node.line_of("bootstrap"), "of a graft's 'bootstrap', only 'source' is used")
    if not stages and not files.problems:
        last.reader.problem(0, "the pipeline has no stages", "list them under 'stages'")

    checks_all = bool(flags.verify) and not _any(stages, "verify_first")
    stepper = Stepper(project, clients.bypasses(files, root, flags), keys.github_integration, checks_all)
    client = read_client(
        last.reader, last.node.line_of("default_client"), last.keys.default_client or keys.default_client
    )
    tree, slot = Tree(stepper, flags.jobs), f"graft-{len(parts) - 1}" * (len(parts) > 1)
    body = tree.body(
        stages if slot else inputs.opening(origin, frozen.inputs) + stages, slot and f"{slot}/", client
    )
    steps = list(tree.steps.values())
    for at, step in enumerate(steps):
        if step.wiring and (child := step.wiring.child):
            shelf = Shelf(files, root)
            path = shelf.pipeline(child, step.source.parent, root) or shelf.named(child)
            steps[at] = replace(step, wiring=replace(step.wiring, child=word_for(path)))

    pull = frozen.inputs.get("pr", Input(None))
    if pull.value and flags.base_ref:
        files.problems.append(Problem("--pr does not go with --base-ref: the run starts at the pull request"))
    if keys.github_integration and not shutil.which("gh"):
        unready.append(Problem("the pipeline needs gh, which was not found", "install GitHub's CLI"))
    flow = Flow(
        name=keys.name or origin.path.stem,
        root=Sequence(slot=slot, body=body),
        base=flags.base_ref or keys.base_ref,
        fetches=keys.github_integration,
        pull_request=int(pull.uri.rpartition("/")[2]) if pull.value else None,
        inputs=frozen.inputs,
        env=_ENV,
        env_file=overlay(root) / "env" if os.path.isfile(overlay(root) / "env") else None,
        env_script=keys.bootstrap.env,
        frozen=json.dumps(to_builtins(frozen)),
    )
    plan = project.plan([Path(word_for(origin.path))], steps)
    return project, replace(
        plan,
        folder=root,
        flow=flow,
        landing=_landing(origin, stepper),
        unready=tuple(unready),
        continues=False,
        lands_whole=True,
        worktree=True,
        jobs=1,
        furnishing=replace(plan.furnishing, setup=plan.furnishing.setup + keys.bootstrap.cmds),
    )


def _part(shelf: Shelf, label: str) -> tuple[Origin, list[Expanded]]:
    expander = Expander(shelf)
    try:
        origin = expander.open(shelf.labelled(label))
    except Invalid:
        raise Refused(*shelf.files.problems) from None
    return origin, expander.stages(origin.node.get("stages"), origin)


def _take_inputs(
    have: dict[str, Input], origin: Origin, stages: list[Expanded], given: Mapping[str, str]
) -> list[Problem]:
    """Add to those that the run has: a graft may need more."""
    usual = {key: one for key, one in inputs.USUAL.items() if _reads(stages, key)}
    wanted = {key: one for key, one in (usual | inputs.declared(origin.keys)).items() if key not in have}
    if taken := [flag for flag in map(inputs.flag_of, given) if flag in map(inputs.flag_of, have)]:
        return [Problem(f"the run keeps the {some(taken)} that it began with")]
    if have:  # it has made its choice
        origin = origin._replace(keys=replace(origin.keys, inputs=replace(origin.keys.inputs, one_of=())))
    found, problems = inputs.resolve(origin, wanted, given)
    have |= found
    return problems


def _landing(origin: Origin, stepper: Stepper) -> Step | None:
    if not origin.keys.land or not (node := origin.node.get("land")):
        return None
    tree = Tree(stepper, None)
    tree.body([Expanded("exec", node, origin, [], [], "land")], "", None)
    return next(iter(tree.steps.values()))


def _any(stages: list[Expanded], key: str) -> bool:
    return any(stage.node.get(key) or _any(stage.body, key) for stage in stages)


def _reads(stages: list[Expanded], key: str) -> bool:
    blocks = (stage.node.under(name) for stage in stages for name in ("in", "interpolation"))
    sources = (str(item.value).partition("?")[0].split("|") for block in blocks for item in block.values())
    return any(key in choices for choices in sources) or any(_reads(s.body, key) for s in stages if s.body)
