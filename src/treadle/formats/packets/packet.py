"""A whole packet: its prompts in order, and what Prompt Runner had completed."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from treadle.formats.files import Files
from treadle.formats.folders import MAX_HINTS, MAX_STEPS
from treadle.formats.packets.binding import bind
from treadle.formats.packets.keys import PromptKeys
from treadle.formats.packets.manifest import over, read_layers, read_repos
from treadle.formats.packets.prompts import Prompts, prompt_files
from treadle.formats.project import Project
from treadle.formats.schema import Invalid
from treadle.formats.selection import in_order
from treadle.formats.settings import Config, Flags
from treadle.plan.errors import some, suggest
from treadle.plan.model import Finding, Step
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


def read_packet(
    files: Files, folder: Path, flags: Flags, config_of: Callable[[Path], Config]
) -> tuple[Project, list[Step], dict[str, Any]]:
    """The project of its default repository, its steps, and the Plan's fields that are a packet's habits."""
    manifest, layers = read_layers(files, folder)
    binding = bind(files, folder, flags.workspace)
    repos = read_repos(manifest, folder, files.reader(folder / MANIFEST), binding)
    name, root = next(iter(repos.roots.items()))
    project = Project(files, root, name, config_of(root), flags)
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
    if not 0 < len(paths) <= MAX_STEPS:
        cause = (
            f"{len(paths):,} prompts are over the limit of {MAX_STEPS:,}" if paths else "there are no prompts"
        )
        files.reader(place).problem(
            0, cause, *(() if paths else ("make one: treadle prompt new 01 --name NAME", "no_prompts"))
        )
        findings += [] if paths else [Finding("no_prompts", "note", None, str(place), cause)]
        paths = []
    steps = [step for path in paths if (step := prompts.step(path))]
    if len(steps) == len(paths):
        _check_needs(steps, prompts)
    # Outside a workspace, a packet that needs one can still be linted and shown.
    unbound = [] if binding else [problem for problem in files.problems if problem.kind == "unknown_artifact"]
    files.problems[:] = [problem for problem in files.problems if problem not in unbound]
    log = binding.space.progress_log(folder) if binding else folder / PROGRESS_LOG
    habits = {
        "repos": repos.roots,
        "places": repos.places,
        "phases": manifest.phases,
        "unready": (*repos.unready, *unbound),
        "findings": (*findings, *prompts.findings),
        "completed": completed(files, log),
        "keep_going": flags.keep_going or bool(binding and binding.space.keep_going),
        "strict_needs": True,
        "detail": asdict(manifest),
    }
    return project, steps, habits


def _check_needs(steps: list[Step], prompts: Prompts) -> None:
    placed = {step.id for step in in_order(steps)}
    misses = count()
    for step in (step for step in steps if step.needs):
        document = prompts.documents[step.id]
        line = document.front.line_of("depends_on") if document.front else 0
        for need in (need for need in step.needs or () if need not in prompts.documents):
            hint = suggest(need, prompts.documents) if next(misses) < MAX_HINTS else None
            document.reader.problem(line, f"it depends on {need}, and no prompt has that id", hint)
        if step.id not in placed:
            others = some(other.id for other in steps if other.id not in placed)
            document.reader.problem(line, f"'depends_on' makes a cycle among {others}")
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
