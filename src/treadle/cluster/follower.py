"""Turning a worker's pulses into what a local agent would have told the journal and the log."""

from contextlib import ExitStack
from typing import Self

from treadle.agents.base import Emit, Spent, Stalled, Started
from treadle.cluster.messages import Pulse
from treadle.engine.step.work import Work
from treadle.journal import queries
from treadle.plan.usage import Usage


class Follower:
    def __init__(self, work: Work, emit: Emit | None) -> None:
        """Checks have nothing to `emit`."""
        self.step, self.emit = work.step, emit
        self._work, self._run = work, work.run
        self._call = work.progress.call if emit else None
        self.usage = queries.call_usage(work.run.journal.db, self._call.number) if self._call else Usage()
        self._last = Pulse()
        self._waiting: str | None = None
        #: How far the log has been written, and the parts before that which no pulse has brought.
        self._written = 0
        self._gaps: list[slice] = []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._log = self._stack.enter_context(self._work.log.output())
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self.waits(None)

    @property
    def is_out_of_time(self) -> bool:
        return self._run.meter.seconds_left <= 0

    def waits(self, reason: str | None) -> None:
        if reason != self._waiting:
            self._waiting = reason
            self._run.waiting(self.step, reason) if reason else self._run.working(self.step)

    def hear(self, pulse: Pulse) -> None:
        if (pulse.worker, pulse.number) != (self._last.worker, self._last.number):
            self._placed(pulse)
        if self.emit:
            self._relay(pulse, self.emit)
        if pulse.log_start > self._written:
            self._gaps.append(slice(self._written, pulse.log_start))
            self._log(f"\n[treadle: {pulse.log_start - self._written:,} bytes are yet to come]\n".encode())
            self._written = pulse.log_start
        self._write(pulse.log[self._written - pulse.log_start :])
        self._last = pulse

    def complete_log(self, whole: bytes) -> None:
        self._write(whole[self._written :])
        while self._gaps:
            self._log(b"\n[treadle: what was left out above]\n" + whole[self._gaps.pop(0)] + b"\n")

    def _write(self, data: bytes) -> None:
        self._log(data)
        self._written += len(data)

    def _placed(self, pulse: Pulse) -> None:
        journal, lost = self._run.journal, self._last.worker
        if pulse.number > 1:
            cause = f"{lost or 'a worker'} did not finish its job, which starts again on {pulse.worker}"
            self._run.warn(self.step.id, cause)
        self._last, self._written, self._gaps = Pulse(), 0, []
        if self._call:
            journal.call(self._call.number, worker=pulse.worker)
        else:
            journal.step(self.step.id, activity=f"checks on {pulse.worker}")
        self._work.say("step.placed", f"{'the agent runs' if self._call else 'checks run'} on {pulse.worker}")

    def _relay(self, pulse: Pulse, emit: Emit) -> None:
        last = self._last
        if (pulse.conversation, pulse.model) != (last.conversation, last.model):
            emit(Started(pulse.conversation, pulse.model))
        if (pulse.usage, pulse.totals) != (last.usage, last.totals):
            self.usage = pulse.usage
            emit(Spent(pulse.usage, pulse.totals))
        for activity in pulse.said[max(0, len(pulse.said) - (pulse.count - last.count)) :]:
            emit(activity)
        if pulse.stalled:
            emit(Stalled(pulse.stalled))
