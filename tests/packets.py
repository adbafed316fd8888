"""A packet outside git, beside the project's repository and a second one."""

import yaml
from harness import Project

FAST = {"retry": {"base_delay_ms": 0}}


class Packet:
    def __init__(self, project, **keys):
        self.site = project
        self.data = Project(project.outside, project.env["PATH"].split(":")[1], "data")
        self.folder = project.outside / "garden"
        (self.folder / "prompts").mkdir(parents=True)
        self.manifest(**keys)

    def manifest(self, **keys):
        repos = {"site": {"path": "../my repo", "default": True}, "data": {"path": "../data"}}
        keys = {"provider": "simulated", "recovery": FAST, "repos": repos} | keys
        self.write("prompt_runner_packet.md", f"---\n{yaml.safe_dump(keys)}---\nFor people.\n")

    def write(self, path, text):
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_bytes(text.encode())

    def prompt(self, number, *attempts, body=None, does=None, **keys):
        """With neither a script nor `does`, it writes `NUMBER.txt`."""
        script = {"attempts": list(attempts) or [writes(f"{number}.txt")]} | keys.pop("simulate", {})
        front = yaml.safe_dump({"id": number, "simulate": script, **keys})
        self.write(f"prompts/{number}_work.prompt.md", f"---\n{front}---\n{body or f'# Work {number}'}\n")
        if does is not None:
            self.site.does(number, does)

    def run(self, *args, code=0):
        return self.site.treadle("run", self.folder, *args, "--json", code=code, cwd=self.site.outside)

    def treadle(self, *args, code=0):
        return self.site.treadle(*args, code=code, cwd=self.folder)


def writes(path, text="x", **more):
    return {"writes": [{"path": path, "text": text}], **more}


def fails(kind, **more):
    return {"error": {"kind": kind}, **more}
