"""Writing one run's story to the journal. Secrets are masked here, on their way in."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from sqlite3 import Connection
from typing import cast

from treadle.journal import flows
from treadle.journal.queries import utc
from treadle.journal.records import Event, EventType, Severity
from treadle.process.secrets import Secrets

Listener = Callable[[Event], None]
#: Those that have rows for each run.
_TABLES = "sources steps attempts calls landings requests events artifacts marks"


class Recorder:
    """Keyword arguments are columns. Lists and dictionaries are stored as JSON."""

    def __init__(
        self, db: Connection, run: str, secrets: Secrets | None = None, listener: Listener | None = None
    ) -> None:
        self.db = db
        self.id = run
        self.secrets = secrets or Secrets(os.environ)
        self._listener = listener
        self._untold: list[Event] = []
        db.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def together(self, *, durable: bool = False) -> Iterator[None]:
        """One transaction. Any write survives a kill; a `durable` one, and all before it, a power cut."""
        if self.db.in_transaction:
            yield
            return
        if durable:
            self.db.execute("PRAGMA synchronous = FULL")
        self.db.execute("BEGIN IMMEDIATE")
        try:
            with self.db:
                yield
        finally:
            events, self._untold = self._untold, []
            if durable:
                self.db.execute("PRAGMA synchronous = NORMAL")
        if self._listener:
            for event in events:
                self._listener(event)

    def add_run(self, **columns: object) -> None:
        now = time.time()
        self.db.execute("DELETE FROM runs WHERE id = ? AND start = ''", (self.id,))  # it was queued
        self._insert(
            "runs", {"id": self.id, "created_at": now, "started_at": now, "updated_at": now, **columns}
        )
        self.make_latest()

    def make_latest(self) -> None:
        self.db.execute("UPDATE runs SET turn = (SELECT max(turn) + 1 FROM runs) WHERE id = ?", (self.id,))

    def leave_queue(self) -> None:
        """The run has started. Comparing times would not tell that, since the clock may jump."""
        self._update("queue", {"queued_at": 0, "request": {}}, {"run": self.id})

    def run(self, **columns: object) -> None:
        self._update("runs", {"updated_at": time.time(), **columns}, {"id": self.id})

    def sources(self, digests: Mapping[str, str | None]) -> None:
        self.db.execute("DELETE FROM sources WHERE run = ?", (self.id,))
        rows = [(self.id, self._stored(path), digest) for path, digest in digests.items()]
        self.db.executemany("INSERT INTO sources VALUES (?, ?, ?)", rows)

    def add_step(self, step: str, **columns: object) -> None:
        self._insert("steps", {"run": self.id, "id": step, **columns})

    def step(self, step: str, **columns: object) -> None:
        self._update("steps", columns, {"run": self.id, "id": step})

    def drop_step(self, step: str) -> None:
        self.db.execute("DELETE FROM steps WHERE run = ? AND id = ?", (self.id, step))

    def add_attempt(self, step: str, seq: int, kind: str) -> None:
        self._insert(
            "attempts", {"run": self.id, "step": step, "seq": seq, "kind": kind, "started_at": time.time()}
        )

    def attempt(self, step: str, seq: int, **columns: object) -> None:
        self._update("attempts", columns, {"run": self.id, "step": step, "seq": seq})

    def add_call(self, step: str, **columns: object) -> int:
        return self._insert("calls", {"run": self.id, "step": step, **columns})

    def call(self, number: int, **columns: object) -> None:
        self._update("calls", columns, {"id": number})

    def add_landing(self, step: str, landing: object, checks: object) -> None:
        self._insert("landings", {"run": self.id, "step": step, "landing": landing, "checks": checks})

    def reject_landing(self, step: str) -> None:
        self._update("landings", {"rejected": True}, {"run": self.id, "step": step})

    def add_request(self, kind: str, step: str | None, value: object, **columns: object) -> int:
        row = {"run": self.id, "step": step, "kind": kind, "value": value, "time": time.time()}
        return self._insert("requests", row | columns)

    def request(self, number: int, **columns: object) -> None:
        self._update("requests", columns, {"id": number})

    def adopt_requests(self, address: str) -> None:
        for table in ("requests", "events"):
            self._update(table, {"run": self.id}, {"run": address})

    def bind(self, scope: str, key: str, bound: flows.Binding | None) -> None:
        uri, step = bound or (None, None)
        self._insert("artifacts", {"run": self.id, "scope": scope, "key": key, "uri": uri, "step": step})

    def mark(self, address: str, **values: object) -> None:
        """Add to what is known of a stage."""
        known = json.dumps(flows.mark(self.db, self.id, address) | values)
        self.db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (self.id, address, known))

    def describe(self, text: str) -> None:
        """Unless it has a description."""
        query = "UPDATE runs SET description = coalesce(description, ?) WHERE id = ?"
        self.db.execute(query, (self._stored(text), self.id))

    def tell(self, type: str, text: str, step: str | None = None) -> None:
        """An event for the listener alone."""
        if self._listener:
            kind = cast(EventType, type)
            self._listener(Event(0, utc(time.time()), self.id, step, kind, "info", self.secrets.mask(text)))

    def green(self, key: str) -> None:
        self.db.execute("INSERT OR IGNORE INTO green VALUES (?)", (key,))

    def forget(self) -> None:
        with self.together():
            for table in _TABLES.split():
                self.db.execute(f"DELETE FROM {table} WHERE run = ?", (self.id,))
            self.db.execute("DELETE FROM runs WHERE id = ?", (self.id,))

    def event(self, type: str, text: str, step: str | None = None, severity: Severity = "info") -> None:
        now, text = time.time(), str(self._stored(text))
        row = {"time": now, "run": self.id, "step": step, "type": type, "severity": severity, "text": text}
        with self.together():
            number = self._insert("events", row)
            self._update("runs", {"updated_at": now}, {"id": self.id})
            self._untold.append(Event(number, utc(now), self.id, step, cast(EventType, type), severity, text))

    def _stored(self, value: object) -> object:
        if isinstance(value, list | tuple | dict):
            value = json.dumps(value)
        if isinstance(value, str):  # a file name need not be valid UTF-8, which SQLite's text must be
            return self.secrets.mask(value).encode(errors="backslashreplace").decode()
        return value

    def _insert(self, table: str, columns: Mapping[str, object]) -> int:
        query = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return self.db.execute(query, [self._stored(value) for value in columns.values()]).lastrowid or 0

    def _update(self, table: str, columns: Mapping[str, object], key: Mapping[str, object]) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        where = " AND ".join(f"{name} = ?" for name in key)
        values = [self._stored(value) for value in (*columns.values(), *key.values())]
        self.db.execute(f"UPDATE {table} SET {changes} WHERE {where}", values)
