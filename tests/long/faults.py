"""The faults. Each disturbs one start of a run, and puts the machine right again afterwards.

Run as a script, this is one trial: FAULT WORKLOAD SEED FOLDER TOOLS.
"""

import glob
import json
import os
import pty
import random
import select
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from workloads import WORKLOADS, same

FAKETIME = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")


class Fault:
    #: How many starts are disturbed, unless the run ends first.
    starts = 4
    #: The folders that are each a small disk of their own.
    disks = ()
    #: What it needs of the machine, if that is missing.
    lacks = None

    def __init__(self, work, dice):
        self.work, self.project, self.dice = work, work.project, dice
        #: The seconds that a start takes. Moments are measured in it, to suit a machine of any speed.
        self.pace = None
        self.has_begun = False

    def moment(self, output):
        """Wait for a random moment in the life of a runner that has just been started."""
        began, early, share = time.monotonic(), self.dice.random() < 0.15, self.dice.random()
        if early and self.pace:  # in the preflight, or while it takes over from the last runner
            time.sleep(self.pace * (0.6 + 0.4 * share))
        else:
            select.select([output], [], [], 120)
            self.pace = min(time.monotonic() - began, 1.25 * (self.pace or 10))
            time.sleep(self.pace * share**2 * 0.7)
        self.has_begun = bool(select.select([output], [], [], 0)[0])

    def explained(self, run, *words):
        """A run that the fault has ended says why, in one document."""
        assert run.code in (0, 1, 2, 3) and run.json, run.text
        logs = "".join(path.read_text() for path in self.project.state.glob("runs/*/**/*.log"))
        assert run.code != 2 or "started" not in run.err, run.text
        said = any(word in (run.text + logs).lower() for word in words)
        assert said or run.code in self.work.endings, run.text
        return f"exit {run.code}" if said else None


class Kill(Fault):
    starts = 25

    def strike(self):
        runner = self.work.start("--json")
        self.moment(runner.stderr)
        runner.kill()
        run = self.project.finish(runner)
        if run.code != -9:
            assert run.code in self.work.endings, run.text
            return None
        # Half of the time, the next start meets keepers that are still at work.
        if self.dice.random() < 0.5:
            self.work.check_nothing_runs()
        return self.work.phase() if self.has_begun else "starting"


class PowerCut(Fault):
    """Every process dies at once, git among them, and its lock files are from before the next boot."""

    def strike(self):
        runner = self.work.start("--json")
        self.moment(runner.stderr)
        for signal in ("suspend", "suspend", "kill"):  # so that none has time to tidy up after another
            for process in self.project.processes():
                with suppress(psutil.NoSuchProcess):
                    getattr(process, signal)()
        code = self.project.finish(runner).code
        self.work.check_nothing_runs()
        locks = [lock for repo in self.work.repos for lock in repo.root.glob(".git/**/*.lock")]
        for lock in locks:
            os.utime(lock, (1, 1))
        return "cut" if code == -9 else None


class FullDisk(Fault):
    """Some of the disks shrink, to leave a few blocks or none."""

    disks = ("state", "my repo", "data", "tmp")

    def strike(self):
        chosen = [
            self.project.outside / name for name in self.dice.sample(self.disks, self.dice.randint(1, 4))
        ]
        runner = self.work.start("--json")
        self.moment(runner.stderr)
        for disk in chosen:
            spare = 4096 * self.dice.choice([0, 0, 1, 3, 10, 30])
            while mount(f"remount,size={max(4096, shutil.disk_usage(disk).used + spare)}", disk):
                pass  # it has grown meanwhile
        run = self.project.finish(runner)
        self.work.check_nothing_runs()
        for disk in chosen:
            same(mount("remount,size=64m", disk), 0)
        return self.explained(run, "is full", "no space", "no room", "i/o error", "no usable temporary")


class ReadOnly(Fault):
    """The state folder loses its write permissions under a run, or is mounted read-only before one."""

    disks = ("state",)

    def strike(self):
        state = self.project.state
        if self.dice.random() < 0.3:
            heads = [repo.git("for-each-ref") for repo in self.work.repos]
            same(mount("remount,ro", state), 0)
            run = self.project.finish(self.work.start("--json"), 2)
            assert str(state) in run.err, run.err
            same(mount("remount,rw", state), 0)
            same([repo.git("for-each-ref") for repo in self.work.repos], heads)
        else:
            runner = self.work.start(
                "--json", under=[shutil.which("setpriv"), "--bounding-set=-dac_override"]
            )
            self.moment(runner.stderr)
            subprocess.run(["chmod", "-fR", "a-w", state])
            run = self.project.finish(runner)
            self.work.check_nothing_runs()
            subprocess.run(["chmod", "-R", "u+w", state], check=True)
        return self.explained(run, "permission denied", "read-only", "readonly", "unable to open")


class IndexLock(Fault):
    """Another git takes the index, in the checkout or in the run's worktree, for a moment or for good."""

    starts = 2

    def strike(self):
        runner = self.work.start("--json")
        self.moment(runner.stderr)
        git_dir = self.dice.choice(self.work.repos).root / ".git"
        own = list(git_dir.glob("worktrees/*"))[:1] if "--id=k" in self.work.command else []
        lock = (own or [git_dir])[0] / "index.lock"
        while True:
            with suppress(FileExistsError), lock.open("x") as file:
                file.write("theirs")
                break
        with suppress(subprocess.TimeoutExpired):  # a landing from a lane waits for as long as it takes
            runner.wait(self.dice.choice([0.5, 8, 8]))
        if runner.poll() is None:
            same(lock.read_text(), "theirs")
            lock.unlink()
            return self.explained(self.project.finish(runner), "index.lock") or "outlasted"
        hit = self.explained(self.project.finish(runner), "index.lock")
        if hit:
            assert str(lock) in self.project.finish(self.work.start("--json"), 2).err
        same(lock.read_text(), "theirs")
        lock.unlink()
        return hit


class ClosedTerminal(Fault):
    """The runner has a terminal, and shows its live view there, until the other end is closed."""

    def strike(self):
        ours, theirs = pty.openpty()
        nohup = self.dice.random() < 0.2
        # Opening a terminal makes it the session's own, so closing it sends a real SIGHUP.
        shell = "trap '' HUP; " * nohup + f'exec "$@" <>{os.ttyname(theirs)} >&0 2>&0'
        flags = self.dice.choice([(), (), ("--plain",)])
        runner = self.work.start(*flags, under=["/bin/sh", "-c", shell, "sh"], env={"TERM": "xterm"})
        shown = b""
        while b"run " not in shown and runner.poll() is None:
            shown += os.read(ours, 4096) if select.select([ours], [], [], 0.1)[0] else b""
        time.sleep(self.dice.uniform(0, 0.4))
        was_running = self.work.journal("SELECT 1 FROM runs WHERE state = 'running'")
        os.close(ours)
        os.close(theirs)
        code = self.project.finish(runner).code
        self.work.check_nothing_runs()
        state = self.project.status().json["state"]
        if code in self.work.endings or not was_running:
            assert state in ("passed", "failed"), (code, state)
            return "outlasted" if nohup else None
        same((code, state, nohup), (130, "stopped", False))
        return "stopped"


class ClockJump(Fault):
    """The clock of the runner, of git and of the agents leaps back and forth, in a start and between two."""

    lacks = None if FAKETIME else "libfaketime"

    def strike(self):
        clock = self.project.outside / "clock"

        def jump():
            leap = self.dice.choice([-1, 1]) * self.dice.choice([90, 3600, 86400, 400 * 86400])
            clock.with_suffix(".new").write_text(f"{leap:+}\n")
            clock.with_suffix(".new").rename(clock)

        jump()
        runner = self.work.start("--json", "--max-time=50m", env=clock_from(clock))
        self.moment(runner.stderr)
        for _ in range(5):
            jump()
            time.sleep(self.dice.uniform(0, 0.15) * self.pace)
        runner.kill()
        run = self.project.finish(runner)
        assert run.code in (-9, *self.work.endings) and "budget" not in run.text, run.text
        return "jumped" if run.code == -9 else None


FAULTS = {
    "kill": Kill,
    "power-cut": PowerCut,
    "full-disk": FullDisk,
    "read-only": ReadOnly,
    "index-lock": IndexLock,
    "closed-terminal": ClosedTerminal,
    "clock-jump": ClockJump,
}


def clock_from(file):
    """Variables with which a program's wall clock is off by the seconds that `file` holds."""
    return {
        "LD_PRELOAD": FAKETIME[0],
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }


def mount(options, folder):
    command = ["mount", "--no-mtab", "--options-mode=ignore", "-t", "tmpfs", "-o", options, "tmpfs", folder]
    return subprocess.run(command, capture_output=True).returncode


def trial(fault, workload, seed, base, tools):
    """Disturb a run again and again, and then let it finish. Returns what the faults met."""
    dice, met = random.Random(f"{fault} {workload} {seed}"), Counter()
    for name in FAULTS[fault].disks:
        (base / name).mkdir()
        same(mount("size=64m,mode=700", base / name), 0)
    work = WORKLOADS[workload](base, tools, dice)
    try:
        striker = FAULTS[fault](work, dice)
        for _ in range(striker.starts):
            if what := striker.strike():
                met[what] += 1
            work.check_so_far()
            if not what or work.journal("SELECT 1 FROM runs WHERE state = 'passed'"):
                break
        work.check_end(work.project.finish(work.start("--json")))
    finally:
        work.project.close()
    return met


if __name__ == "__main__":
    print(json.dumps(trial(*sys.argv[1:4], *map(Path, sys.argv[4:]))))
