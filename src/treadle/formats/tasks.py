"""A plan that is built in code."""

from collections.abc import Sequence
from pathlib import Path

from treadle.formats.files import Document
from treadle.formats.folders import check_ids
from treadle.formats.names import Name
from treadle.formats.slice import Slicer
from treadle.plan.model import Step
from treadle.plan.nodes import Node
from treadle.plan.task import Task


def task_steps(slicer: Slicer, tasks: Sequence[Task]) -> list[Step]:
    slices = []
    for task in tasks:
        keys = {"id": task.id, **task.keys}
        document = Document(slicer.files.reader(f"task {task.id}"), Node.of(keys), ascii(keys), task.text, 0)
        slices.append(slicer.slice(Name(Path(slicer.root, f"{task.id}.md"), None, task.id), document))
    check_ids(slices, complete=True)
    return [slicer.step(one, context=(one.role.policy(),) if one.role else ()) for one in slices]
