"""The scheduler: it gives each item that may start to a runner of its own, and keeps nothing itself."""

import json
import os
import select
from collections.abc import Callable
from contextlib import ExitStack
from typing import Literal

from treadle.journal import queue
from treadle.journal.desk import Desk
from treadle.journal.queue import Item
from treadle.plan.errors import Refused
from treadle.process.daemon import start_runner
from treadle.process.keeper import QUEUE_RUNNER
from treadle.team import items, presence
from treadle.team.dispatch import Dispatch, in_turn

#: When it ends: after one look, when nothing runs and nothing can start, or when it is stopped.
Until = Literal["once", "drained", "stopped"]


def launch(desk: Desk, item: Item, lock: int) -> None:
    """The item's lock passes to its runner, so it is held at every moment, whoever is killed."""
    try:
        begun = start_runner(
            json.dumps({"item": item.id, "lock": lock}).encode(), module=QUEUE_RUNNER, locks=[lock]
        )
    except OSError:
        begun = b""
    with desk.together():
        now = queue.item(desk.db, id=item.id, state="running")
        if not begun and now and not now.started_at:  # or it would be tried for ever
            items.end(desk, item, "failed", "its runner could not start")
    os.close(lock)


def _failed_commands(desk: Desk) -> dict[tuple[int, str | None], Item]:
    """One that fails again has another end. Times are never put in order here, since the clock may jump."""
    return {(one.id, one.ended_at): one for one in queue.items(desk.db, state="failed", line=queue.COMMANDS)}


class Scheduler:
    def __init__(self, say: Callable[[str], None], until: Until, interval: float, halts: bool) -> None:
        """No command starts after one has failed. With `halts`, the scheduler then ends."""
        self.say, self.until, self.interval, self.halts = say, until, interval, halts
        self.started: list[int] = []
        self.failed: list[int] = []
        self._watched: dict[int, Item] = {}
        self._waiting: dict[int, str] = {}

    def serve(self, ready: Callable[[], None] = lambda: None) -> None:
        with items.looking(create=True) as desk, ExitStack() as seen:
            earlier = _failed_commands(desk)  # these hold nothing back
            bell = seen.enter_context(presence.present())
            ready()
            while True:
                with desk.together():
                    items.settle(desk)
                    self._report_ends(desk)
                    failed = _failed_commands(desk)
                    failure = next((item for end, item in failed.items() if end not in earlier), None)
                    if failure and self.halts:
                        self.failed += [] if failure.id in self.failed else [failure.id]
                        self.say(f"stopped, since {failure} failed. To try it again: treadle queue requeue")
                        return
                    claimed = self._claim(desk, failure)
                    if self.until == "drained" and not self._watched:
                        seen.close()  # before anything can be added, by one who then looks for a scheduler
                        return
                for item, lock in claimed:
                    launch(desk, item, lock)
                    self.started.append(item.id)
                    self.say(f"started {item}")
                if self.until == "once":
                    return
                is_rung = select.select([bell], [], [], self.interval)[0]
                if is_rung and presence.STOP in os.read(bell, 1 << 16):
                    return

    def _claim(self, desk: Desk, failure: Item | None) -> list[tuple[Item, int]]:
        dispatch, claimed, waiting = Dispatch(desk), [], {}
        for item in in_turn(desk):
            if failure and item.kind == "command":
                waiting[item.id] = f"{item} waits: {failure} failed; requeue or remove that"
                continue
            try:
                claimed.append(dispatch.claim(item))
            except (Refused, OSError) as refused:
                waiting[item.id] = f"{item} waits: {refused}"
        for number, text in waiting.items():
            if self._waiting.get(number) != text:
                self.say(text)
        self._waiting, self._watched = waiting, {item.id: item for item in dispatch.running}
        return claimed

    def _report_ends(self, desk: Desk) -> None:
        for number, was in self._watched.items():
            if not (item := queue.item(desk.db, id=number)):
                self.say(f"{was} has left the queue")
            elif item.state == "done":
                self.say(f"{item} is done")
            elif item.state == "failed":
                self.failed.append(number)
                self.say(f"{item} failed: {item.reason}" + (f"; see {item.log}" if item.log else ""))
