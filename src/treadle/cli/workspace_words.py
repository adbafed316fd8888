"""A workspace, named where a command takes a plan."""

import os
from argparse import Namespace
from pathlib import Path

from treadle.api.find import find_workspace, named_workspace
from treadle.journal import workspaces
from treadle.journal.database import connect
from treadle.plan.errors import Problem, Refused
from treadle.plan.naming import is_packet


def in_workspace(words: list[str], args: Namespace, must: bool = False) -> list[str]:
    """The same words, with its packet in the place of a workspace. It is noted in `args`."""
    first = words[0] if words else None
    with connect() as db:
        space = named_workspace(db, first) if first else None
        if space or (first and (not first.isdigit() or os.path.exists(first))):
            steps = words[1:]
        else:  # no plan is named: there are only prompts' numbers
            first, steps = None, words
        if not space and (must or args.packet):
            space = find_workspace(db, first)
        elif not first and not is_packet(Path()):
            space = workspaces.around(db, Path.cwd())
    if not space:
        return words
    if first == space.id and not must and (is_packet(Path(first)) or any(Path(first).glob("[0-9]*"))):
        cause = f"{first!r} is both a plan here and a workspace"
        raise Refused(Problem(cause, f"write ./{first} for the plan, or {space.manifest} for the workspace"))
    from treadle.team.workspaces import packet_of

    args.workspace, args.manifest = space.root, space.manifest
    return [str(packet_of(space, args.packet)), *steps]
