"""Fuzzes one of our parsers. Usage: drive.py TARGET [SECONDS], or drive.py TARGET FILE to replay a fault.

SECONDS are of processor time. A target is a module in `targets/`, whose `check(data)` raises when it meets a
fault. The run goes on, and keeps the shortest input for each kind of fault in
`.cache/fuzz/TARGET/faults/`.
"""

import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

import atheris

HERE = Path(__file__).resolve().parent
#: In seconds of processor time, so that a busy machine makes no difference.
SLOW, HUNG = 0.15, 5


class Driver:
    def __init__(self, target, home, faults, seconds):
        self.target, self.home, self.faults, self.seconds = target, home, faults, seconds
        self.runs, self.found = 0, {}
        self.busy_in = []
        signal.signal(signal.SIGVTALRM, self._sample)

    def __call__(self, data):
        self._timed(data)
        if (dice := random.Random(data)).random() < 0.005:
            self._stretch(data, dice)
        if time.process_time() > self.seconds:
            print(f"{self.runs:,} executions; kinds of fault: {len(self.found)}", flush=True)
            shutil.rmtree(self.home)
            os._exit(bool(self.found))  # libFuzzer takes any other way out for a crash

    def _stretch(self, data, dice):
        """Repeat a piece of the input. Four times as much must not take ten times as long."""
        at = dice.randrange(len(data) + 1)
        line = data[at:].partition(b"\n")[0] + b"\n"
        piece = dice.choice([b" ", b"\n", b"1", line, *(data[at : at + n] or b"a" for n in (1, 2, 4, 8))])
        small, large = (data[:at] + piece * (n // len(piece)) + data[at:] for n in (2_000, 8_000))
        if self._timed(large) > SLOW:
            place = max(self.busy_in, key=self.busy_in.count, default="")
            short = self._timed(small)
            if f"slow-{place}" not in self.found and self._timed(large) > 10 * short:
                self._keep(f"slow-{place}", large, "four times the input took over ten times as long")

    def _timed(self, data):
        self.runs += 1
        self.busy_in = []
        start = time.process_time()
        signal.setitimer(signal.ITIMER_VIRTUAL, SLOW / 2, SLOW / 2)
        try:
            self.target.check(data)
        except Exception as error:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            place = _place(traceback.extract_tb(error.__traceback__))
            self._keep(f"{type(error).__name__}-{place}", data, traceback.format_exc(-6))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return time.process_time() - start

    def _sample(self, _, frame):
        self.busy_in.append(_place(traceback.extract_stack(frame)))
        if len(self.busy_in) * SLOW / 2 > HUNG:
            raise RuntimeError("it hangs")

    def _keep(self, kind, data, why):
        if kind not in self.found:
            print(f"{self.faults / kind}\n{why[:3000]}", flush=True)
        if len(data) < self.found.get(kind, sys.maxsize):
            self.found[kind] = len(data)
            (self.faults / kind).write_bytes(data)


def _place(frames):
    ours = [frame for frame in frames if re.search("/(src/treadle|targets)/", frame.filename)]
    return f"{Path(ours[-1].filename).stem}-{ours[-1].lineno}" if ours else "driver"


def main(name, argument="600"):
    work = HERE.parent / ".cache/fuzz" / name
    replayed = None if argument.isdigit() else Path(argument).read_bytes()
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        os.environ.clear()
        os.environ.update(HOME=home, PATH=os.defpath)
        if replayed is not None:
            return import_module(f"targets.{name}").check(replayed)
        with atheris.instrument_imports(include=["treadle"], enable_loader_override=False):
            target = import_module(f"targets.{name}")
        for folder in ("corpus", "faults"):
            (work / folder).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(getattr(target, "SEEDS", ())):
            (work / f"corpus/seed-{number}").write_bytes(seed)

        def mutate(data, size, seed):
            dice = random.Random(seed)
            if dice.random() < 0.5:
                return atheris.Mutate(data, size)
            if hasattr(target, "mutate"):
                return target.mutate(data, dice)[:size]
            at = dice.randrange(len(data) + 1)
            return (data[:at] + dice.choice(target.PIECES).encode() + data[at + dice.randrange(3) :])[:size]

        flags = [
            f"-max_len={getattr(target, 'LONGEST', 4096)}",
            "-rss_limit_mb=1024",
            "-verbosity=0",
            "-report_slow_units=999",
            f"-artifact_prefix={work}/faults/",
        ]
        argv = [sys.argv[0], *flags, str(work / "corpus"), str(HERE / "seeds" / name)]
        atheris.Setup(argv, Driver(target, home, work / "faults", int(argument)), custom_mutator=mutate)
        return atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
