"""A project whose agent is a real CLI, with a scripted model server of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from harness import Project, script

STUB = Path(__file__).parents[1] / "kit/modelstub.py"
DONE = r"say Done.\nSTATUS: PASS\nNEXT_PROMPT_SAFE: yes"


class Rig(Project):
    def __init__(self, base, tools, cli):
        super().__init__(base, tools, "my repo")
        #: Bound and never listening, so that the port goes to nobody else while the server is stopped.
        self.claim = socket.socket()
        self.claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.claim.bind(("127.0.0.1", 0))
        self.cli, self.port = cli, self.claim.getsockname()[1]
        self.serve()
        self.url = url = f"http://127.0.0.1:{self.port}"
        path = os.pathsep.join([self.env["PATH"], os.environ["PATH"]])
        kit = {name: value.replace(os.environ["MODELSTUB_URL"], url) for name, value in os.environ.items()}
        # Copilot unpacks itself into the cache, which takes seconds.
        self.env = kit | self.env | {"PATH": path, "XDG_CACHE_HOME": str(Path.home() / ".cache")}
        for name in (".gemini/settings.json", ".config/opencode/opencode.json"):
            settings = json.loads((Path.home() / name).read_text().replace(os.environ["MODELSTUB_URL"], url))
            settings |= {"general": {"maxAttempts": 1}} if "gemini" in name else {}
            (base / "home" / name).parent.mkdir(parents=True)
            (base / "home" / name).write_text(json.dumps(settings))
        # The CLIs' own retries take minutes.
        self.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        self.codex_home = base / "home/.codex"
        self.codex_home.mkdir()
        shutil.copy(Path.home() / ".codex/auth.json", self.codex_home)
        config = (Path.home() / ".codex/config.toml").read_text().replace(os.environ["MODELSTUB_URL"], url)
        config = config.partition("request_max_retries")[0]
        (self.codex_home / "config.toml").write_text(
            f"{config}request_max_retries = 0\nstream_max_retries = 0\n"
        )

    @property
    def agent(self):
        return self.cli

    def serve(self):
        argv = [sys.executable, STUB, "--port", str(self.port), "--log", self.outside / "requests"]
        self.server = subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)
        assert str(self.port) in self.server.stdout.readline()

    def stop_serving(self):
        self.server.kill()
        self.server.communicate()

    def scripted(self, name, *directives, **keys):
        """A step for which the model plays `directives`, and then reports success."""
        keys.setdefault("recovery", {"retry": {"base_delay_ms": 0}})
        self.step(name, body="".join(f"@stub {line}\n" for line in (*directives, DONE)), **keys)

    def program(self, code):
        """A directive that runs shell code from a file, where the CLI cannot judge it by its text."""
        script(self.bin / "work", code)
        return "shell work"

    def requests(self, word=""):
        """The requests that reached the model with `word` in their latest prompt."""
        entries = map(json.loads, (self.outside / "requests").read_text().splitlines())
        return [e["body"] for e in entries if "@stub" in e["prompt"] and word in e["prompt"]]

    def in_worktree(self):
        """Go on in a linked worktree."""
        self.git("worktree", "add", "-b", "linked", str(self.outside / "linked"))
        self.root = self.outside / "linked"

    def litter(self):
        """What is untracked, empty folders included, and the placeholders and locks in git's folder."""
        git = self.outside / "my repo/.git"
        hidden = [path for path in git.rglob(".*") if path.name != ".claude-sandbox-noreplace"]
        empty = [path for path in git.rglob("*") if path.is_file() and not path.stat().st_size]
        # Claude keeps these for good, and to git they are the same as no file.
        lasting = ("config.worktree", "alternates")
        stray = [path for path in empty if path.name not in lasting and path.parent.name != "treadle"]
        return self.git("ls-files", "--others", "--directory").splitlines() + hidden + stray

    def close(self):
        super().close()
        self.stop_serving()
        self.claim.close()
