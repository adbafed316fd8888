"""A task's text, as it was when it was assigned. Secrets are not stored, and are put back when it starts."""

import os
from contextlib import suppress
from pathlib import Path

from treadle.formats.files import Files
from treadle.formats.schema import Invalid
from treadle.journal import tasks
from treadle.journal.desk import Desk
from treadle.journal.tasks import TaskStatus
from treadle.plan.errors import Problem, Refused
from treadle.process.secrets import Secrets


def store(desk: Desk, task: TaskStatus, text: str) -> None:
    own = _own_env(task)
    for value, name in Secrets(own).names.items():
        if value not in text:  # so it could not be masked
            hint = "write it on one line with no escapes, or set it where the task is started"
            raise Refused(Problem(f"the secret {name} is escaped, or on several lines", hint, task.source))
    desk.secrets.learn(own)
    masked = [name for value, name in desk.secrets.names.items() if value in text]
    desk.note(task, "snapshot", text=text, masked=masked)


def restore(desk: Desk, task: TaskStatus) -> tuple[str, list[Problem]]:
    """The text, and the secrets that are now neither in the file's `env` nor in the environment."""
    stored = tasks.history(desk.db, task, "snapshot")[-1].value
    known = {**os.environ, **_own_env(task)} if stored["masked"] else {}
    found = {name: known[name] for name in stored["masked"] if name in known}
    desk.secrets.learn(found)
    text, hint = Secrets(found).unmask(stored["text"]), "set it in the environment, or in that file's 'env'"
    return text, [
        Problem(f"the task holds the secret {name}, which is not stored", hint, task.source)
        for name in stored["masked"]
        if f"[masked:{name}]" in text
    ]


def _own_env(task: TaskStatus) -> dict[str, str]:
    with suppress(Invalid):
        front = Files().document(Path(task.project, task.source)).front
        if (env := front and front.get("env")) and isinstance(env.value, dict):
            return {name: node.value for name, node in env.value.items() if isinstance(node.value, str)}
    return {}
