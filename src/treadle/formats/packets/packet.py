"""A whole packet: its prompts in order, and what Prompt Runner had completed."""

import os
import re
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from msgspec.structs import replace

from treadle.formats.files import MAX_STEPS, Document, Files
from treadle.formats.packets.binding import bind
from treadle.formats.packets.keys import PromptKeys
from treadle.formats.packets.manifest import over, read_layers, read_repos
from treadle.formats.packets.prompts import Prompts, prompt_files
from treadle.formats.project import Project
from treadle.formats.schema import Invalid
from treadle.formats.selection import in_order
from treadle.formats.settings import Flags, read_config
from treadle.plan.detail import Detail
from treadle.plan.errors import some
from treadle.plan.model import Finding, Plan, Step
from treadle.plan.naming import MANIFEST
from treadle.plan.recovery import ErrorClass

PROGRESS_LOG = ".prompt_runner/progress.log"
_CLASS_ATTEMPTS: dict[ErrorClass, int] = {
    "protocol_error": 4,
    "transport_disconnect": 4,
    "transport_timeout": 4,
    "provider_rate_limit": 5,
    "provider_capacity": 5,
    "provider_auth_claim": 3,
}


def read_packet(files: Files, folder: Path, flags: Flags) -> tuple[Project, Plan]:
    """The project is that of its default repository."""
    manifest, layers = read_layers(files, folder)
    binding = bind(files, folder, flags.workspace)
    repos = read_repos(manifest, folder, files.reader(folder / MANIFEST), binding)
    name, root = next(iter(repos.roots.items()))
    project = Project(files, root, name, read_config(files, root, None), flags)
    defaults = PromptKeys(**project.defaults)
    retry = defaults.recovery.retry
    retry = replace(retry, class_attempts=_CLASS_ATTEMPTS | retry.class_attempts)
    defaults = replace(defaults, recovery=replace(defaults.recovery, retry=retry))
    for reader, node in layers:
        defaults = over(defaults, reader, binding.node(node) if binding and node else node)

    prompts = Prompts(project, folder, repos, defaults, binding)
    place = folder / os.path.expanduser(manifest.prompt_dir) if (folder / MANIFEST).exists() else folder
    paths = prompt_files(place)
    findings = repos.findings
    if not paths:
        cause, hint = "there are no prompts", "make one: treadle prompt new 01 --name NAME"
        files.reader(place).problem(0, cause, hint, "no_prompts")
        findings.append(Finding("no_prompts", "note", None, str(place), cause))
    elif len(paths) > MAX_STEPS:
        files.reader(place).problem(0, f"{len(paths):,} prompts are over the limit of {MAX_STEPS:,}")
        paths = []
    steps = prompts.steps(paths)
    if len(steps) == len(paths):
        _check_needs(files, steps, prompts.documents)
    # Outside a workspace, a packet that needs one can still be linted and shown.
    unbound = [] if binding else [problem for problem in files.problems if problem.kind == "unknown_artifact"]
    files.problems[:] = [problem for problem in files.problems if problem not in unbound]
    log = binding.space.progress_log(folder) if binding else folder / PROGRESS_LOG
    return project, replace(
        project.plan([folder], steps),
        repos=repos.roots,
        places=repos.places,
        phases=manifest.phases,
        unready=(*repos.unready, *unbound),
        findings=(*findings, *prompts.findings),
        completed=completed(files, log),
        keep_going=flags.keep_going or bool(binding and binding.space.keep_going),
        strict_needs=True,
        detail=flags.over(manifest.over(Detail())),
    )


def _check_needs(files: Files, steps: list[Step], documents: dict[str, Document]) -> None:
    placed = {step.id for step in in_order(steps)}
    for step in steps:
        for need in filterfalse(documents.__contains__, step.needs or ()):
            cause = f"it depends on {need}, and no prompt has that id"
            documents[step.id].problem("depends_on", cause, files.nearest_id(need, documents))
        if step.id not in placed:
            others = some(other.id for other in steps if other.id not in placed)
            documents[step.id].problem("depends_on", f"'depends_on' makes a cycle among {others}")
            return


def completed(files: Files, log: Path) -> frozenset[str]:
    """The last line for an id wins."""
    last = {}
    with suppress(Invalid):
        for number, line in enumerate(files.text(log).split("\n") if log.exists() else (), 1):
            if found := re.match(r"([0-9]{1,9}):(completed|failed):\d{4}-\d\d-\d\d", line.strip()):
                last[f"{int(found[1]):02}"] = found[2]
            elif line.strip():
                files.reader(log).problem(
                    number, "this line is damaged", "it should be ID:completed:TIME; mend or delete it"
                )
    return frozenset(name for name, state in last.items() if state == "completed")
