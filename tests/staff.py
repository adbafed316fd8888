"""A project with named workers."""

from contextlib import suppress

import psutil
import yaml
from harness import eventually

from treadle.api import tasks


class Team:
    def __init__(self, project, worktrees, separate=True, **keys):
        """`worktrees` has each worker's. `keys` are added to every worker."""
        self.project = project
        workers = {
            name: {
                "display_name": name.title(),
                "role": f"Does what a {name} does.",
                "runtime": project.agent,
                "branch": {"prefix": f"work/{name}"},
                "worktree": {"default": folder},
                **keys,
            }
            for name, folder in worktrees.items()
        }
        about = {"id": "library", "name": "Library", "require_separate_reviewer": separate}
        project.commit(
            {".ai/workers.yaml": yaml.safe_dump({"version": 1, "project": about, "workers": workers})}
        )

    def write(self, task, does=None, **keys):
        self.project.does(task, f"echo {task} > {task}.txt" if does is None else does)
        front = f"---\n{yaml.safe_dump(keys)}---\n" if keys else ""
        return self.project.write(f"tasks/{task}.md", f"{front}Do {task}.\n")

    def ask(self, *words, code=0, **env):
        return self.project.treadle(*words, "--json", code=code, **env).json


def phases():
    return {task.id: task.phase for task in tasks.list_tasks()}


def gate(name):
    """Shell code that says it has come this far, and waits to be let through."""
    return f'touch "$OUT/at-{name}"; until [ -e "$OUT/go-{name}" ]; do sleep 0.05; done'


def let_through(project, name):
    (project.outside / f"go-{name}").touch()


def kill_runners(project):
    for process in project.processes():
        with suppress(psutil.Error):
            if process.cmdline()[-1:] == ["treadle.api.served"]:
                process.kill()
    eventually(lambda: not project.processes())
