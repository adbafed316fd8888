"""A workspace of two repositories, whose packet is committed in the first."""

import os

import yaml
from harness import Project
from packets import writes

PACKET = "plans/spring"


class Workspace:
    def __init__(self, project, **keys):
        self.site = project
        self.data = Project(project.outside, project.env["PATH"].split(":")[1], "data")
        self.file = project.outside / "ops/garden.yaml"
        self.root = project.outside / "home/.local/share/prompt_runner/workspaces/garden"
        self.runtime = project.outside / "home/.local/state/prompt_runner/workspaces/garden"
        self.manifest()
        self.packet(**keys)

    def manifest(self, **keys):
        repositories = {
            "site": {"remote": "git@example.com:site.git", "source": "../my repo"},
            "data": {"remote": "../data", "ref": "main", "source": "../data"},
        }
        usual = {"schema": "prompt_runner.workspace/v1", "id": "garden", "repositories": repositories}
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(yaml.safe_dump(usual | {"packet": {"repo": "site", "path": PACKET}} | keys))

    def packet(self, **keys):
        repos = {"site": {"path": str(self.site.root), "default": True}, "data": {"path": "../../../data"}}
        front = yaml.safe_dump({"provider": "simulated", "repos": repos} | keys)
        self.site.commit({f"{PACKET}/prompt_runner_packet.md": f"---\n{front}---\n"})

    def prompt(self, number, body="Work.", **keys):
        front = yaml.safe_dump({"simulate": {"attempts": [writes(f"{number}.txt")]}, **keys})
        self.site.commit({f"{PACKET}/prompts/{number}_work.prompt.md": f"---\n{front}---\n{body}\n"})

    def clone(self, name="site"):
        return self.root / "repos" / name

    def git(self, name, *args):
        return self.site.git("-C", str(self.clone(name)), *args)

    def landed(self, name="site"):
        return self.git(name, "log", "--reverse", "--format=%(trailers:key=Treadle-Step,valueonly)").split()

    def treadle(self, *args, code=0, **env):
        return self.site.treadle(*args, code=code, cwd=self.site.outside / "tmp", **env)

    def sources(self):
        """Every name, byte, mode and link count in the source checkouts, their git folders included."""
        paths = [path for project in (self.site, self.data) for path in project.root.rglob("*")]
        return {
            path: (path.is_file() and path.read_bytes(), os.lstat(path).st_mode, os.lstat(path).st_nlink)
            for path in paths
        }
