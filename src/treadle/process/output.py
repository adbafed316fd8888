"""Holding and logging output of any size in bounded memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from treadle.process.secrets import Secrets

MIB = 1 << 20


class Ends:
    """Passes on the start of a stream at once, and its end on closing. A cut between them is marked."""

    def __init__(self, sink: Callable[[bytes], object], head: int, tail: int) -> None:
        self._sink = sink
        self._room = head
        self._size = tail
        self._tail = bytearray()
        self._beyond = 0

    def __call__(self, chunk: bytes) -> None:
        if start := chunk[: self._room]:
            self._sink(start)
            self._room -= len(start)
        self._beyond += len(chunk) - len(start)
        self._tail += chunk[len(start) :]
        del self._tail[: -self._size]

    def close(self) -> None:
        if cut := self._beyond - len(self._tail):
            self._sink(f"\n[treadle: {cut:,} bytes cut here]\n".encode())
        self._sink(bytes(self._tail))
        self._tail.clear()


class Text(Ends):
    """Collects the two ends of a stream."""

    def __init__(self, head: int = MIB, tail: int = MIB) -> None:
        self._parts = bytearray()
        super().__init__(self._parts.extend, head, tail)

    def result(self) -> str:
        """It can be asked for once."""
        self.close()
        text = self._parts.decode(errors="replace")
        self._parts.clear()
        return text


class Search:
    """Looks for some text in a stream, and passes the stream on."""

    def __init__(self, text: str, sink: Callable[[bytes], None]) -> None:
        self._wanted, self._sink = text.encode(errors="replace"), sink
        self._recent = b""
        self.found = not text

    def __call__(self, chunk: bytes) -> None:
        if not self.found:
            self._recent = self._recent[-len(self._wanted) :] + chunk
            self.found = self._wanted in self._recent
        self._sink(chunk)


class Lines:
    """Splits a stream into lines, and drops those that are too long to hold."""

    def __init__(self, sink: Callable[[bytes], None], limit: int = 8 * MIB) -> None:
        self._sink = sink
        self._limit = limit
        self._line: bytearray | None = bytearray()

    def __call__(self, chunk: bytes) -> None:
        *whole, rest = chunk.split(b"\n")
        for part in whole:
            self._add(part)
            self.close()
        self._add(rest)

    def _add(self, part: bytes) -> None:
        if self._line is not None:
            self._line += part
            if len(self._line) > self._limit:
                self._line = None

    def close(self) -> None:
        line, self._line = self._line, bytearray()
        if line is None:
            self._sink(f"[treadle: a line of over {self._limit // MIB} MiB was cut here]".encode())
        elif line:
            self._sink(bytes(line))


class Log:
    """A file that is only appended to. With no path, nothing is written."""

    def __init__(self, path: Path | None, secrets: Secrets) -> None:
        self.path = path
        self.secrets = secrets

    def beside(self, suffix: str) -> "Log":
        return Log(self.path and self.path.with_suffix(suffix), self.secrets)

    def note(self, text: str) -> None:
        self._append(self.secrets.mask(text).encode(errors="backslashreplace") + b"\n")

    @contextmanager
    def output(self, also: Callable[[bytes], None] = lambda _: None) -> Iterator[Callable[[bytes], None]]:
        """A sink for one program's output. Both the file and `also` get it masked."""
        ends = Ends(self._append, head=16 * MIB, tail=MIB)

        def both(chunk: bytes) -> None:
            ends(chunk)
            also(chunk)

        masked = self.secrets.stream(both)
        try:
            yield masked
        finally:
            masked.close()
            ends.close()

    def _append(self, data: bytes) -> None:
        if self.path and data:
            with self.path.open("ab") as file:
                file.write(data)


def last_lines(text: str, count: int = 40, width: int = 400) -> str:
    """The end of some output, short enough for a prompt or a message."""
    lines = text[-count * width * 4 :].strip("\n").splitlines()
    kept = [line if len(line) <= width else f"[…] {line[-width:]}" for line in lines[-count:]]
    return "\n".join(["[… earlier output cut]", *kept] if len(lines) > count else kept)
