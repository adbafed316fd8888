"""The keeper: a small process that runs one job at a time, and leaves nothing of it behind.

Python takes longer to start than git takes to run, so this script is started once for a pool, and forks
a keeper for each socket that it is sent. A keeper has a session of its own. Its socket closes when the
runner dies, however it dies, and the keeper then ends the job.

A request is a length with descriptors attached (standard input, output and error, then locks to
hold meanwhile), followed by the job. A length of -N asks for the running job to end, within N ms.
The reply is the exit status, or the reason why the job could not start.
"""

import _socket  # lighter than `socket`
import marshal
import os
import select
import signal
import sys
import time
from contextlib import suppress

GRACE = 5.0  # for SIGKILL to work
SHORT_GRACE = 0.5  # from SIGTERM to SIGKILL, for what a job leaves, or once the runner is gone
PR_SET_CHILD_SUBREAPER = 36
IGNORED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ)
DETACHED_RUNNER = "treadle.api.detach"
QUEUE_RUNNER = "treadle.api.served"
GIT_DAEMONS = {"fsmonitor--daemon", "credential-cache--daemon", "gc", "maintenance"}


def spared(argv: list[str]) -> bool:
    """Whether a process is meant to outlive whatever started it."""
    program = os.path.basename(argv[0]) if argv else ""
    if program.startswith("git"):
        return not GIT_DAEMONS.isdisjoint([program.removeprefix("git-"), *argv[1:2]])
    return program == "gpg-agent" or argv[-2:] in (["-m", DETACHED_RUNNER], ["-m", QUEUE_RUNNER])


def receive(channel: _socket.socket) -> tuple[bytes, list[int]]:
    """A header, which is empty once the runner is gone, and the descriptors that came with it."""
    header, attached, _, _ = channel.recvmsg(4, 1024)
    fds = [fd for _, _, data in attached for fd in memoryview(data).cast("i")]
    for fd in fds:
        os.set_inheritable(fd, False)
    return header, fds


def breed() -> None:
    """Fork keepers until the pool closes, and then wait for them to end."""
    import ctypes

    can_adopt = sys.platform == "linux" and not os.environ.get("TREADLE_NO_SUBREAPER")
    prctl = ctypes.CDLL(None).prctl if can_adopt else None
    for number in IGNORED:
        signal.signal(number, signal.SIG_IGN)
    channel = _socket.socket(fileno=0)
    while fds := receive(channel)[1]:
        channel.send(b"!")
        if not os.fork():
            os.dup2(fds[0], 0)
            os.close(fds[0])
            os.setsid()
            Keeper(channel, bool(prctl and prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)).serve()
            return
        os.close(fds[0])
    with suppress(ChildProcessError):
        while True:
            os.wait()


class Keeper:
    def __init__(self, channel: _socket.socket, subreaper: bool) -> None:
        """A `subreaper` has orphans handed to it."""
        self.channel, self.subreaper = channel, subreaper
        # Without a subreaper, descendants are found by this name in their environment.
        self.mark = f"TREADLE_KEEPER_{os.urandom(6).hex()}"
        self.pid = 0
        self.status: int | None = None
        self.bell, ring = os.pipe()
        os.set_blocking(ring, False)
        signal.set_wakeup_fd(ring)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        while True:
            header, fds = receive(self.channel)
            if not header:
                return
            if (size := int.from_bytes(header, signed=True)) > 0:
                reply = self.run(fds, *marshal.loads(self.channel.recv(size, _socket.MSG_WAITALL)))
                for fd in fds:
                    os.close(fd)
                self.channel.sendall(marshal.dumps(reply))

    def run(self, fds: list[int], argv: list[str], env: dict[str, str], cwd: str, mode: str) -> int | str:
        """A job in the mode `finish` is left to end by itself, whatever happens to the runner.

        In the mode `linger`, what it leaves running lives until the socket closes.
        """
        try:
            self.spawn(argv, env, cwd, fds)
        except (OSError, ValueError) as error:
            return f"{getattr(error, 'filename', None) or argv[0]}: {getattr(error, 'strerror', error)}"
        watched = [] if mode == "finish" else [self.channel.fileno()]
        grace = SHORT_GRACE
        while self.status is None:
            if self.wait(watched, None):
                asked = self.channel.recv(4)
                grace = -int.from_bytes(asked, signed=True) / 1000 if asked else SHORT_GRACE
                break
        if mode == "linger" and self.status is not None:
            with suppress(OSError):
                self.channel.sendall(marshal.dumps(self.status))
                while self.channel.recv(4):
                    pass
        if mode != "finish" and (self.reap() or not self.subreaper):
            self.end_all(grace)
        assert self.status is not None
        return self.status

    def spawn(self, argv: list[str], env: dict[str, str], cwd: str, fds: list[int]) -> None:
        self.status = None
        os.chdir(cwd)
        os.putenv("PATH", env.get("PATH", os.defpath))
        if not self.subreaper:
            env[self.mark] = "1"
        # Its own session has no terminal, so a password prompt fails instead of hanging.
        moves = [(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(fds[:3])]
        self.pid = os.posix_spawnp(argv[0], argv, env, file_actions=moves, setsid=True, setsigdef=IGNORED)

    def wait(self, fds: list[int], timeout: float | None) -> bool:
        """Wait until a child ends or one of `fds` can be read. True for the latter."""
        ready, _, _ = select.select([self.bell, *fds], [], [], timeout)
        if self.bell in ready:
            os.read(self.bell, 4096)
            self.reap()
            return False
        return bool(ready)

    def reap(self) -> bool:
        """Collect the children that have ended. True if any are left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid and self.status is None:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def end_all(self, grace: float) -> None:
        deadline = time.monotonic() + grace
        asked: set[int] = set()
        while (alive := self.survivors()) or self.status is None:
            late = time.monotonic() > deadline
            if late or asked.isdisjoint(alive):  # what a process starts after its SIGTERM is its tidying up
                for pid in alive:
                    asked.add(pid)
                    with suppress(ProcessLookupError, PermissionError):
                        os.kill(pid, signal.SIGKILL if late else signal.SIGTERM)
            if time.monotonic() > deadline + GRACE and self.status is not None:
                return  # what is left belongs to another user, or is stuck in the kernel
            # A runner that dies meanwhile takes the rest of a long grace with it.
            if self.wait([self.channel.fileno()] * (grace > SHORT_GRACE), 0.02) and not self.channel.recv(4):
                grace, deadline = SHORT_GRACE, min(deadline, time.monotonic() + SHORT_GRACE)

    def survivors(self) -> list[int]:
        """Every live process that the job started, but for the spared and their descendants."""
        from typing import Any

        import psutil

        facts = ["pid", "ppid", "status"] + ["environ"] * (not self.subreaper)
        children: dict[int, list[dict[str, Any]]] = {}
        roots = []
        seen: set[int] = set()
        # One that is listed may have forked and ended before it is read, so list until nothing is new.
        for _ in range(100):
            if not (new := set(psutil.pids()) - seen):
                break
            seen |= new
            for pid in new:
                with suppress(psutil.Error):
                    found = psutil.Process(pid).as_dict(facts)
                    children.setdefault(found["ppid"], []).append(found)
                    if found["ppid"] == os.getpid() or self.mark in (found.get("environ") or ()):
                        roots.append(found)
        marked = {found["pid"] for found in roots}
        todo = [found for found in roots if found["ppid"] not in marked]
        alive = []
        while todo:
            pid = (found := todo.pop())["pid"]
            if found["status"] != psutil.STATUS_ZOMBIE:
                with suppress(psutil.Error):
                    if pid != self.pid and spared(psutil.Process(pid).cmdline()):
                        continue
                alive.append(pid)
            todo += children.pop(pid, [])
        return alive


if __name__ == "__main__":
    sys.path += sys.argv[1:]  # where psutil is: the keeper starts without `site`, for speed
    try:
        breed()
    finally:
        os._exit(0)
