"""A real repository, a private home, and the `treadle` command: what most tests start from."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from textwrap import dedent

import psutil
import yaml

PASS = "printf 'STATUS: PASS\\nNEXT_PROMPT_SAFE: yes\\n'"

#: The only programs on the tests' PATH, so that no agent or account on this machine can be reached.
TOOLS = """awk basename bash cat chmod cmp cp cut date dd dirname echo env false find git grep head ln ls make
mkdir mkfifo mv printf pwd rm sed seq sh sleep sort stat tail tee test touch tr true uname wc xargs"""


def make_tools(folder):
    for name in TOOLS.split():
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    for name, words in {"python": "", "treadle": "-m treadle"}.items():
        script(folder / name, f'exec "{sys.executable}" {words} "$@"')
    return folder


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{dedent(body).strip()}\n")
    path.chmod(0o755)
    return path


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


class Outcome:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err
        self.text = out + err

    @property
    def json(self):
        return json.loads(self.out)

    def step(self, name=None):
        return next(step for step in self.json["steps"] if name in (None, step["id"]))

    def attempts(self, name=None):
        return [(a["kind"], a["state"], a["failure"]) for a in self.step(name)["attempts"]]

    @property
    def states(self):
        return [step["state"] for step in self.json["steps"]]


class Project:
    """A repository with one commit. `outside` is for whatever must not be in it."""

    def __init__(self, base, tools, name="repo"):
        self.outside = base
        self.root = base / name
        self.state = base / "state"
        self.bin = base / "bin"
        self.started = []
        for folder in (self.root, self.bin, base / "home", base / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            "PATH": f"{self.bin}{os.pathsep}{tools}",
            "HOME": str(base / "home"),
            "TMPDIR": str(base / "tmp"),
            "TREADLE_HOME": str(self.state),
            "OUT": str(base),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (base / "home/.gitconfig").write_text("[user]\nname = Test User\nemail = user@example.com\n")
        self.git("init", "--initial-branch=main", "--template=")
        self.commit({"README.md": "# Project\n"})

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def read(self, path):
        return (self.root / path).read_text()

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).rstrip("\n")

    def commit(self, files=None, message="Set up"):
        for path, text in (files or {}).items():
            self.write(path, text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--no-verify", "--message", message)

    def step(self, name, does=None, body="Do the work.\n", **keys):
        """Write `plan/NAME.md`. `does` is the shell code that the scripted agent runs for it."""
        step = keys.setdefault("id", name.partition("-")[2] or name)
        self.write(f"plan/{name}.md", f"---\n{yaml.safe_dump(keys, sort_keys=False)}---\n{body}")
        self.does(step, f"echo {step} > {step}.txt" if does is None else does)

    def does(self, step, code):
        """Unless the code exits, the agent then reports success."""
        script(self.outside / "does" / step, f"{dedent(code)}\n{PASS}")

    def hook(self, name, body):
        script(self.root / ".git/hooks" / name, body)

    def config(self, **keys):
        self.write(".treadle/config.yaml", yaml.safe_dump(keys))

    @property
    def agent(self):
        """Notes each call and its prompt, then runs what `does` has for the step."""
        code = """
            echo "$TREADLE_STEP" >> "$OUT/calls"
            cat > "$OUT/prompt-$TREADLE_STEP-$TREADLE_ATTEMPT"
            exec "$OUT/does/$TREADLE_STEP"
        """
        if not (self.bin / "agent").exists():
            script(self.bin / "agent", code)
        return "cmd:agent"

    @property
    def calls(self):
        return (self.outside / "calls").read_text().split() if (self.outside / "calls").exists() else []

    def prompt(self, step, attempt=1):
        return (self.outside / f"prompt-{step}-{attempt}").read_text()

    def start(self, *args, cwd=None, **env):
        process = subprocess.Popen(
            [sys.executable, "-m", "treadle", *map(str, args)],
            cwd=cwd or self.root,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def finish(self, process, code=None):
        out, err = (os.fsdecode(part) for part in process.communicate(timeout=180))
        crashes = "".join(path.read_text() for path in self.state.glob("crash-*"))
        assert not crashes and "Traceback (most" not in err.partition("check")[0], crashes + err
        assert code in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return Outcome(process.returncode, out, err)

    def treadle(self, *args, code=0, cwd=None, **env):
        return self.finish(self.start(*args, cwd=cwd, **env), code)

    def run(self, *args, code=0, **env):
        """Run `plan` with the scripted agent."""
        return self.treadle("run", "plan", "--agent", self.agent, "--json", *args, code=code, **env)

    def launch(self, *args, **env):
        return self.start("run", "plan", "--agent", self.agent, "--json", *args, **env)

    def status(self):
        return self.treadle("status", "--json")

    def wait_for(self, name):
        """Wait for a file that an agent or a check makes under `$OUT`."""
        eventually((self.outside / name).exists)

    def landed(self, branch="HEAD"):
        """The steps that have a commit on the branch, oldest first."""
        return self.git("log", "--reverse", "--format=%(trailers:key=Treadle-Step,valueonly)", branch).split()

    def files(self, commit="HEAD"):
        return self.git("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", commit).split("\0")[:-1]

    def kept(self):
        """The commits under refs/treadle/."""
        lines = self.git("for-each-ref", "--format=%(objecttype) %(refname)", "refs/treadle").splitlines()
        return [line.split()[1] for line in lines if line.startswith("commit")]

    @property
    def dirt(self):
        return self.git("status", "--porcelain").splitlines()

    def processes(self):
        """Every live process that has this project's environment."""
        found = psutil.process_iter(["environ", "status"])
        ours = (p for p in found if (p.info["environ"] or {}).get("OUT") == self.env["OUT"])
        return [process for process in ours if process.info["status"] != psutil.STATUS_ZOMBIE]

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.kill()
                process.communicate()
        for process in self.processes():
            with suppress(psutil.Error):
                if process.cmdline()[-1:] in (["treadle.api.detach"], ["treadle.api.served"]):
                    process.terminate()
