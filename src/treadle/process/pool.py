"""Running programs, each under a keeper from a pool."""

import asyncio
import marshal
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, NamedTuple, Self

from treadle.plan.errors import Trouble

Sink = Callable[[bytes], None]

#: Set when treadle is started from a git hook or alias. They would point git at another repository.
_GIT_LOCATION = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}


class CannotStart(Trouble):
    """The program, or its working directory, is not there or cannot be used."""


class Job(NamedTuple):
    argv: Sequence[str]
    cwd: Path
    #: Added to the runner's own environment.
    env: Mapping[str, str] = {}
    stdin: bytes = b""


class Done(NamedTuple):
    status: int
    out: bytes
    err: bytes


class _Keeper:
    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        psutil = find_spec("psutil")
        assert psutil and psutil.origin
        script = Path(__file__).with_name("keeper.py")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", script, Path(psutil.origin).parents[1]],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )

    async def run(self, request: bytes, fds: list[int]) -> bytes:
        """The keeper's reply. If cancelled, this still waits until the job is gone."""
        socket.send_fds(self.channel, [len(request).to_bytes(4)], fds)
        self.channel.sendall(request)
        loop = asyncio.get_running_loop()
        replied = asyncio.Event()
        loop.add_reader(self.channel.fileno(), replied.set)
        cancelled = None
        while not replied.is_set():
            try:
                await replied.wait()
            except asyncio.CancelledError as error:
                cancelled = error
                with suppress(OSError):
                    self.channel.sendall(bytes(4))
        loop.remove_reader(self.channel.fileno())
        reply = self.channel.recv(1 << 16)
        if cancelled:
            raise cancelled
        return reply


class Pool:
    """A keeper costs more to start than most git commands do to run, so keepers are reused."""

    def __init__(self) -> None:
        self.env = {name: value for name, value in os.environ.items() if name not in _GIT_LOCATION}
        #: Locks that a keeper holds for as long as anything of its job is left.
        self.locks: list[int] = []
        self._all: list[_Keeper] = []
        self._idle: list[_Keeper] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for keeper in self._all:
            keeper.channel.close()
        for keeper in self._all:
            keeper.process.wait()

    async def finish(self, job: Job) -> Done:
        """Run a job that must never be cut short. Files, unlike pipes, outlive the runner."""
        with _file(job.stdin) as stdin, _file() as out, _file() as err:
            status = await self._run(job, [stdin.fileno(), out.fileno(), err.fileno()], finish=True)
            out.seek(0)
            err.seek(0)
            return Done(status, out.read(), err.read())

    async def stream(self, job: Job, out: Sink, err: Sink | None = None) -> int:
        """Run a job, passing on its output as it comes. Without `err`, both streams go to `out`.

        When this returns or is cancelled, every process that the job started has ended.
        """
        with ExitStack() as stack:
            stdin = stack.enter_context(_file(job.stdin))
            pipes = [stack.enter_context(_Pipe(sink)) for sink in (out, err) if sink]
            return await self._run(job, [stdin.fileno(), pipes[0].inlet, pipes[-1].inlet], finish=False)

    async def _run(self, job: Job, fds: list[int], finish: bool) -> int:
        if not self._idle:
            self._all.append(_Keeper())
            self._idle.append(self._all[-1])
        keeper = self._idle.pop()
        env = {**self.env, **job.env, "PWD": str(job.cwd)}
        try:
            reply = await keeper.run(
                marshal.dumps((list(job.argv), env, str(job.cwd), finish)), fds + self.locks
            )
        except asyncio.CancelledError:
            self._idle.append(keeper)
            raise
        if not reply:
            raise Trouble(f"the keeper of {job.argv[0]} was killed")
        self._idle.append(keeper)
        status: int | str = marshal.loads(reply)
        if isinstance(status, str):
            raise CannotStart(f"cannot start {status}")
        return status


def _file(content: bytes = b"") -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    if content:
        file.write(content)
        file.seek(0)
    return file


class _Pipe:
    """Feeds a sink. What the sink raises ends the job, and is raised in the task that runs it."""

    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        self.error: Exception | None = None
        self.task = asyncio.current_task()
        self.outlet, self.inlet = os.pipe()
        os.set_blocking(self.outlet, False)

    def __enter__(self) -> Self:
        asyncio.get_running_loop().add_reader(self.outlet, self._ready)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_reader(self.outlet)
        try:
            if self.error and self.task:
                self.task.uncancel()
                raise self.error
            while self._pump():
                pass
        finally:
            os.close(self.outlet)
            os.close(self.inlet)

    def _ready(self) -> None:
        try:
            self._pump()
        except Exception as error:
            if self.task and not self.error:
                self.error = error
                self.task.cancel()

    def _pump(self) -> bool:
        try:
            chunk = os.read(self.outlet, 1 << 18)
        except BlockingIOError:
            return False
        self.sink(chunk)
        return True
