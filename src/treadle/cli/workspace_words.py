"""A workspace, named where a command takes a plan."""

import glob
import os
from argparse import Namespace
from pathlib import Path

from treadle.api.find import find_workspace
from treadle.journal import workspaces
from treadle.journal.database import connect
from treadle.plan.errors import Problem, Refused
from treadle.plan.naming import is_packet


def in_workspace(words: list[str], args: Namespace) -> list[str]:
    """The same words, with its packet in the place of a workspace. That sets `args.workspace`."""
    first = words[0] if words else None
    with connect() as db:
        if args.packet:
            space: workspaces.Prepared | None = find_workspace(db, first)
        elif first:
            space = workspaces.named(db, first)
        else:
            space = None if is_packet(Path()) else workspaces.around(db, Path.cwd())
    if not space:
        return words
    if first == space.id and (is_packet(Path(first)) or glob.glob(os.path.join(first, "[0-9]*"))):
        cause = f"{first!r} is both a plan here and a workspace"
        raise Refused(Problem(cause, f"write ./{first} for the plan, or {space.manifest} for the workspace"))
    from treadle.team.workspaces import packet_of

    args.workspace = space.root
    return [str(packet_of(space, args.packet)), *words[1:]]
