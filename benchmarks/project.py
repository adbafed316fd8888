"""A repository with a home and an agent of its own, in which commands are run and timed."""

import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from inputs import INSTANT_AGENT


class Took(NamedTuple):
    wall: float
    #: That of the processes that were waited for. A busy machine changes it less.
    cpu: float


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def environment(home):
    return {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(home),
        "AGENT": str(home / "agent"),
        "TREADLE_HOME": str(home / "state"),
        "TREADLE_AGENT": f"cmd:{home / 'agent'}",
    }


@contextmanager
def scratch_home():
    """A folder for projects. A detached run must not outlive a benchmark that fails."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        try:
            yield home
        finally:
            command = ["treadle", "stop", "--repo", home / "repo"]
            subprocess.run(command, env=environment(home), capture_output=True)


class Project:
    """In its commands, `treadle` and `python` are those of this environment, and `$AGENT` is the agent."""

    def __init__(self, home, plan, agent=INSTANT_AGENT, files=200):
        self.home, self.repo, self.output = home, home / "repo", home / "output"
        self.env = environment(home)
        shutil.rmtree(home, ignore_errors=True)
        identity = "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n"
        write(home, {"agent": agent, ".gitconfig": identity})
        (home / "agent").chmod(0o755)
        write(self.repo, {f"src/d{n // 50}/f{n % 50}.txt": f"file {n}\n" for n in range(files)} | plan)
        self.run("git init -q -b main && git add -A && git commit -q -m start && git gc -q")
        self.first_commit = self.read("git rev-parse HEAD").strip()
        self.settle()

    def settle(self):
        time.sleep(1.1)  # git reads again any file that is as new as its index
        self.run("git status --short && sync")

    def rewind(self):
        """Back to the first commit, as a checkout that has had no run."""
        shutil.rmtree(self.repo / ".git/treadle", ignore_errors=True)
        self.run("git for-each-ref --format='delete %(refname)' refs/treadle | git update-ref --stdin")
        self.run(f"git reset -q --hard {self.first_commit} && git reflog expire --expire=all --all")
        self.run("git prune")
        self.settle()

    def run(self, command, code=0):
        """All that it prints goes to the file `output`."""
        with self.output.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            cpu, start = cpu_of_children(), time.perf_counter()
            status = subprocess.call(command, shell=True, cwd=self.repo, env=self.env, **streams)
            took = Took(time.perf_counter() - start, cpu_of_children() - cpu)
        if status != code:
            sys.exit(f"{command}: exit {status}, and not {code}\n{self.printed()[-2000:]}")
        return took

    def read(self, command):
        self.run(command)
        return self.printed()

    def printed(self):
        return self.output.read_text(errors="replace")

    def expect(self, text, times=1):
        """The last command must have printed this, at least so many times."""
        if (printed := self.printed()).count(text) < times:
            sys.exit(f"the output should have {text!r} {times} times, and it ends:\n{printed[-2000:]}")

    def multiply(self, count, changes):
        """Make `count` of all that these tables of the journal hold. In a change, `:n` is a copy's number."""
        with closing(sqlite3.connect(self.home / "state/journal.db")) as db, db:
            for table, change in changes.items():
                db.execute(f"CREATE TEMP TABLE one AS SELECT * FROM {table}")
                for number in range(1, count):
                    db.execute(f"UPDATE one SET {change}", {"n": number})
                    db.execute(f"INSERT INTO {table} SELECT * FROM one")
                db.execute("DROP TABLE one")

    def run_afresh(self, command, commits):
        """The wall time of a command that must make so many commits, and leave nothing loose."""
        self.rewind()
        took = self.run(command)
        self.run(f"test $(git rev-list --count {self.first_commit}..) = {commits}")
        self.run('test -z "$(git status --short)"')
        return took.wall
