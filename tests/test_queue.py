"""The queue of commands and runs, and its scheduler."""

import pytest

import treadle
from treadle.api import queue
from treadle.api.enqueue import enqueue

pytest_plugins = ["inprocess"]


def states():
    return [item.state for item in queue.list_items()]


def test_commands_run_in_order_until_one_fails(here):
    here.treadle("queue", "add", "sh", "-c", 'echo "$0" >> order', "one; --json")
    for command in ("echo why; test -e fixed", "echo three >> order", "echo two >> order"):
        queue.add(command)
    queue.reorder("4", 2)
    assert "item 2" in here.treadle("queue", "run", "--poll-interval", "0.1", code=1).out
    items = here.treadle("queue", "list", "--json").json["items"]
    assert [(item["id"], item["state"]) for item in items] == [
        (1, "done"),
        (4, "done"),
        (2, "failed"),
        (3, "pending"),
    ]
    with open(items[2]["log"]) as log:
        assert (items[2]["reason"], log.read()) == ("exit 1", "why\n")
    here.write("fixed", "")
    here.treadle("queue", "requeue")
    here.treadle("queue", "run", "--once")
    assert here.read("order") == "one; --json\ntwo\nthree\n"
    assert queue.counts() == {"pending": 0, "running": 0, "done": 4, "failed": 0}
    here.treadle("queue", "set-state", "failed", "--item", "1")
    here.treadle("queue", "clear", "--done")
    assert states() == ["failed"] and len(queue.requeue(done=True)) == 1
    assert len(queue.clear(["pending"])) == 1 and not states()


def test_a_secret_in_a_command_is_not_stored(here, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "correct-horse-battery")
    queue.add("echo correct-horse-battery | tee said")
    monkeypatch.delenv("SHOP_TOKEN")
    assert queue.schedule("drained").failed and "SHOP_TOKEN" in queue.list_items()[0].reason
    monkeypatch.setenv("SHOP_TOKEN", "correct-horse-battery")
    queue.requeue()
    assert not queue.schedule("drained").failed and here.read("said") == "correct-horse-battery\n"
    assert not any(b"horse" in path.read_bytes() for path in here.state.rglob("*") if path.is_file())


def test_a_queued_run_can_be_withdrawn_refused_and_continued(here):
    here.step("1-first")
    run = enqueue("plan", agent=here.agent).id
    with pytest.raises(treadle.Refused, match="queued already"):
        enqueue("plan", agent=here.agent)
    assert treadle.stop(run).state == "stopped" and not states()
    assert enqueue(run=run).id == run
    here.write("README.md", "Mine.\n")
    queue.schedule("drained")
    assert "uncommitted" in treadle.status(run).reason and states() == ["failed"]
    here.git("checkout", "README.md")
    assert treadle.resume(run)[:2] == (run, "passed")
    here.step("2-second")
    assert enqueue("plan", agent=here.agent)[:2] == (run, "queued")
    queue.schedule("drained")
    assert (treadle.status(run).state, here.calls, states()) == ("passed", ["first", "second"], ["done"])


def test_looking_at_the_queue_writes_nothing(here):
    assert sum(queue.counts().values()) == 0 and "empty" in here.treadle("queue", "list").out
    assert not here.state.exists()


def test_a_queued_run_is_refused_a_window(project):
    project.step("10-a")
    assert "does not go with --queue" in project.run("--queue", "--terminal", "tmux", code=2).err
    assert not project.state.exists()
