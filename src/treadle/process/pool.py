"""Running programs, each under a keeper from a pool."""

import asyncio
import marshal
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, NamedTuple, Self, TypeVar

from treadle.plan.errors import Trouble

A = TypeVar("A")
B = TypeVar("B")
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


class Talk(NamedTuple):
    """A running job's standard output and input, and its exit status to come."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    status: asyncio.Task[int]


class _Breeder:
    """The process that forks a pool's keepers, and that ends when the last of them has."""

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


class _Keeper:
    def __init__(self, breeder: _Breeder) -> None:
        self.alive = True
        #: Standard input, output and error, for one job after another.
        self.files = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
        self.channel, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(breeder.channel, [b"fork"], [theirs.fileno()])
            breeder.channel.recv(1)  # macOS may break a socket that is closed while it is on its way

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
                    self.channel.sendall(round(-1000 * min(Pool.grace, 86400)).to_bytes(4, signed=True))
        loop.remove_reader(self.channel.fileno())
        reply = self.channel.recv(1 << 16)
        self.alive = bool(reply)
        if cancelled:
            raise cancelled
        return reply


class Pool:
    """Keepers are made as they are needed, and reused."""

    #: The seconds that a cancelled job gets between SIGTERM and SIGKILL.
    grace = 5.0

    def __init__(self) -> None:
        self.env = {name: value for name, value in os.environ.items() if name not in _GIT_LOCATION}
        #: Locks that a keeper holds for as long as anything of its job is left.
        self.locks: list[int] = []
        self._breeders: list[_Breeder] = []
        self._all: list[_Keeper] = []
        self._idle: list[_Keeper] = []

    def __enter__(self) -> Self:
        self._breeders.append(_Breeder())  # it starts up while we do
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for keeper in self._all:
            keeper.channel.close()
            for file in keeper.files:
                file.close()
        for breeder in self._breeders:
            breeder.channel.close()
            breeder.process.wait()
        for shared in (self._breeders, self._all, self._idle):  # with the pool's copies
            shared.clear()

    async def finish(self, job: Job) -> Done:
        """Run a job that must never be cut short. Files, unlike pipes, outlive the runner."""
        with self._keeper() as keeper:
            stdin, out, err = map(_refill, keeper.files, (job.stdin, b"", b""))
            status = await self._run(keeper, job, [stdin, out, err], "finish")
            if status:  # a job that had no room for its answer has not said no
                _refill(keeper.files[0], b"room?")
            return Done(status, *(os.pread(fd, os.fstat(fd).st_size, 0) for fd in (out, err)))

    async def stream(self, job: Job, out: Sink, err: Sink | None = None) -> int:
        """Run a job, passing on its output as it comes. Without `err`, both streams go to `out`.

        When this returns or is cancelled, every process that the job started has ended.
        """
        with self._keeper() as keeper, ExitStack() as stack:
            stdin = _refill(keeper.files[0], job.stdin)
            pipes = [stack.enter_context(_Pipe(sink)) for sink in (out, err) if sink]
            return await self._run(keeper, job, [stdin, pipes[0].inlet, pipes[-1].inlet], "end")

    @asynccontextmanager
    async def talk(self, job: Job, err: Sink) -> AsyncIterator[Talk]:
        """Run a job that answers what it is sent. Leaving the block ends it, and all that it started.

        The reader ends with the job, and `status` raises `CannotStart` if that is why.
        """
        ours, theirs = socket.socketpair()
        reader = asyncio.StreamReader(limit=1 << 23)

        async def run() -> int:
            try:
                with self._keeper() as keeper, _Pipe(reader.feed_data) as out, _Pipe(err) as said:
                    return await self._run(keeper, job, [theirs.fileno(), out.inlet, said.inlet], "end")
            finally:
                reader.feed_eof()

        with theirs:
            _, writer = await asyncio.open_connection(sock=ours)
            status = asyncio.create_task(run())
            try:
                yield Talk(reader, writer, status)
            finally:
                writer.transport.abort()
                status.cancel()
                await asyncio.gather(status, return_exceptions=True)

    async def linger(self, job: Job, out: Sink) -> int:
        """Run a job whose background processes live until the pool closes. Its keeper is theirs."""
        keeper = self._hire()
        stdin, output = (file.fileno() for file in keeper.files[:2])  # a pipe would break under them
        try:
            return await self._run(keeper, job, [stdin, output, output], "linger")
        finally:
            for offset in range(0, os.fstat(output).st_size, 1 << 20):
                out(os.pread(output, 1 << 20, offset))

    @contextmanager
    def _keeper(self) -> Iterator[_Keeper]:
        keeper = self._idle.pop() if self._idle else self._hire()
        try:
            yield keeper
        finally:
            if keeper.alive:
                self._idle.append(keeper)

    def _hire(self) -> _Keeper:
        if not self._breeders or self._breeders[-1].process.poll() is not None:
            self._breeders.append(_Breeder())
        self._all.append(_Keeper(self._breeders[-1]))
        return self._all[-1]

    async def _run(self, keeper: _Keeper, job: Job, fds: list[int], mode: str) -> int:
        env = {**self.env, **job.env, "PWD": str(job.cwd)}
        reply = await keeper.run(marshal.dumps((list(job.argv), env, str(job.cwd), mode)), fds + self.locks)
        if not keeper.alive:
            raise Trouble(f"the keeper of {job.argv[0]} was killed")
        status: int | str = marshal.loads(reply)
        if isinstance(status, str):
            raise CannotStart(f"cannot start {status}")
        return status


async def both(first: Awaitable[A], second: Awaitable[B]) -> tuple[A, B]:
    """Two jobs side by side. Whatever happens to one, the other has ended when this does."""
    one, two = await asyncio.gather(first, second, return_exceptions=True)
    if isinstance(one, BaseException):
        raise one
    if isinstance(two, BaseException):
        raise two
    return one, two


def _refill(file: IO[bytes], content: bytes) -> int:
    fd = file.fileno()
    if os.fstat(fd).st_size:
        os.ftruncate(fd, 0)
    with suppress(OSError):
        if not content or os.pwrite(fd, content, 0) == len(content):
            os.lseek(fd, 0, os.SEEK_SET)
            return fd
    raise Trouble(f"there is no room in {tempfile.gettempdir()}")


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
