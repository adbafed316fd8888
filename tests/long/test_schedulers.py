"""Schedulers and their runners, stopped and killed."""

import random
import signal
import time
from collections import Counter

import pytest
from harness import eventually, script
from staff import Team, gate, kill_runners, let_through

import treadle
from treadle.api import queue, reviews, tasks, workers
from treadle.api.enqueue import enqueue

pytest_plugins = ["inprocess"]

NOTED = 'echo "+ {0}" >> "$OUT/spans"; sleep 0.3; touch "$TREADLE_STEP.txt"; echo "- {0}" >> "$OUT/spans"'


def most_at_once(project, among):
    now = most = 0
    for line in (project.outside / "spans").read_text().splitlines():
        now += (line[2:] in among) * (1 if line[0] == "+" else -1)
        most = max(most, now)
    return most


def test_thirty_tasks_run_once_each_under_schedulers_that_are_killed(here):
    """Ann and Bob share a worktree."""
    team = Team(here, {"ann": "../common", "bob": "../common", "cy": "../own"})
    here.commit({".ai/config.yaml": "scheduler: {project_concurrency: 2, runtime_concurrency: {cmd: 2}}"})
    owners = {f"task-{number}": ("ann", "bob", "cy")[number % 3] for number in range(30)}
    for name, worker in owners.items():
        tasks.assign(
            worker, team.write(name, NOTED.format(worker), verify=f"test -e {name}.txt"), enqueue=True
        )
    serve_until_accepted(here, owners)
    assert Counter(here.calls) == dict.fromkeys(owners, 1) and len(treadle.list_runs()) == 30
    assert most_at_once(here, {"ann", "bob"}) == 1 and most_at_once(here, {"ann", "bob", "cy"}) <= 2
    for name, worker in owners.items():
        assert here.landed(f"work/{worker}/{name}") == [name]


@pytest.mark.parametrize("limit", ["project_concurrency: 2", "runtime_concurrency: {cmd: 2}"])
def test_a_limit_holds_where_nothing_else_would(here, limit):
    names = ("ann", "bob", "cy")
    team = Team(here, {name: f"../{name}" for name in names})
    here.commit({".treadle/config.yaml": f"scheduler: {{{limit}}}"})
    for name in names:
        tasks.assign(name, team.write(name, gate(name)), enqueue=True)
    for scheduler in [here.start("scheduler", "run", "--once") for _ in range(4)]:
        here.finish(scheduler, 0)
    assert [item.state for item in queue.list_items()] == ["running", "running", "pending"]
    assert "limit of 2" in here.treadle("worker", "start", "cy", code=2).err
    for name in names:
        let_through(here, name)
    queue.schedule("drained")
    assert sorted(here.calls) == list(names)


def serve_until_accepted(project, owners):
    dice, deadline = random.Random(7), time.monotonic() + 1800
    schedulers = [project.start("scheduler", "run", "--interval", "50ms") for _ in range(2)]
    while (found := tasks.list_tasks()) and any(task.phase != "accepted" for task in found):
        assert time.monotonic() < deadline and not [task for task in found if task.phase == "failed"]
        for task in (task for task in found if task.phase == "awaiting_review"):
            reviews.decide(task.id, "ann" if owners[task.id] == "cy" else "cy", accept=True, reason="Right")
        eventually(queue.schedulers)  # or on a slow machine each might be killed before it has begun
        time.sleep(dice.uniform(0, 0.4))
        victim = schedulers.pop(dice.randrange(2))
        victim.kill()
        project.finish(victim, -signal.SIGKILL)
        schedulers.append(project.start("scheduler", "run", "--interval", "50ms"))


def test_an_item_that_was_claimed_and_never_begun_starts_later(here):
    queue.add("echo once >> ran")
    claim = (
        "from treadle.team import dispatch, items\n"
        "with items.changing() as desk: dispatch.Dispatch(desk).claim(*dispatch.in_turn(desk))"
    )
    here.git("-c", f"alias.claim=!python -c '{claim}'", "claim")
    assert queue.counts()["pending"] == 1
    assert queue.schedule("drained") == ([1], []) and here.read("ran") == "once\n"


def test_a_killed_runner_fails_its_item_and_blocks_nothing(here):
    team = Team(here, {"clerk": "../clerk"})
    tasks.assign("clerk", team.write("fees", f"echo x >> fees.txt; {gate('fees')}"), enqueue=True)
    queue.add(f"echo once >> $OUT/ran; {gate('command')}")
    here.treadle("scheduler", "run", "--once")
    here.wait_for("at-fees")
    here.wait_for("at-command")
    kill_runners(here)
    assert queue.counts()["failed"] == 2
    queue.add("true")
    assert queue.schedule("drained").started == [3] and (here.outside / "ran").read_text() == "once\n"
    run = workers.status("clerk").task.run
    let_through(here, "fees")
    here.treadle("queue", "requeue", "fees")
    assert treadle.status(run).state == "queued"
    queue.schedule("drained")
    assert treadle.status(run).state == "passed" and workers.status("clerk").state == "awaiting_review"


def test_pause_gives_the_agent_its_time_and_resume_goes_on(here):
    team = Team(here, {"clerk": "."})
    script(here.bin / "tidy", f'{gate("tidy")}; sleep 6; touch "$OUT/tidied"')  # a stop would give it 5 s
    tasks.assign("clerk", team.write("fees", f"trap 'tidy; exit 1' TERM; touch half; {gate('fees')}"))
    assert team.ask("worker", "start", "clerk", "--detach")["state"] == "executing"
    here.wait_for("at-fees")
    assert team.ask("worker", "start", "clerk")["state"] == "executing"
    assert team.ask("worker", "pause", "clerk", "--timeout", "100ms")["state"] == "paused"
    assert not (here.outside / "tidied").exists() and (here.root / "half").exists()
    (here.outside / "at-fees").unlink()
    here.treadle("worker", "resume", "clerk", "--detach")
    here.wait_for("at-fees")
    let_through(here, "tidy")
    for _ in range(2):
        assert team.ask("worker", "pause", "clerk", "--timeout", "1h")["state"] == "paused"
    assert (here.outside / "tidied").exists()
    let_through(here, "fees")
    assert team.ask("worker", "resume", "clerk")["state"] == "awaiting_review"
    assert here.files("work/clerk/fees") == ["half"] and len(treadle.list_runs()) == 1


def test_cancel_stops_a_task_and_reset_lets_one_start_over(here):
    team = Team(here, {"clerk": "."})
    tasks.assign("clerk", team.write("fees", f"touch half; {gate('fees')}"))
    tasks.assign("clerk", team.write("fines", "touch bad; exit 1"))
    attended = here.start("worker", "start", "clerk")
    here.wait_for("at-fees")
    assert team.ask("task", "cancel", "fees")["task"]["status"] == "canceled"
    here.finish(attended, 130)
    here.treadle("worker", "start", "clerk", code=1)
    assert "refs/treadle/" in here.treadle("worker", "reset", "clerk").err
    here.does("fines", "touch good")
    here.treadle("task", "retry", "fines")
    assert here.files("work/clerk/fines") == ["good"] and all("tasks/" in line for line in here.dirt)


def test_a_task_that_needs_approval_blocks_until_it_has_it(here):
    team = Team(here, {"clerk": "../clerk"})
    tasks.assign("clerk", team.write("fees", approve=True))
    run = team.ask("worker", "start", "clerk", code=3)["task"]["run"]
    assert f"treadle approve {run}" in here.treadle("worker", "status", "clerk").out
    treadle.approve(run)
    assert team.ask("worker", "resume", "clerk")["state"] == "awaiting_review" and here.calls == ["fees"]
    workers.reset("clerk")
    tasks.assign("clerk", team.write("fines", approve=True))
    run = team.ask("worker", "start", "clerk", code=3)["task"]["run"]
    workers.cancel("fines")
    assert (treadle.status(run).state, treadle.status(run).next) == ("stopped", "treadle task show fines")


def test_a_new_run_does_not_make_edited_checks_look_checked(here):
    team = Team(here, {"clerk": "../clerk"})
    here.commit({"tests/check.sh": "false\n"})
    tasks.assign("clerk", team.write("fees", "echo true > tests/check.sh", verify="sh tests/check.sh"))
    here.treadle("worker", "start", "clerk", code=3)
    workers.reset("clerk")
    here.treadle("task", "retry", "fees")
    assert reviews.show("fees").evidence[0].value["proof"] == "edited-checks"


def test_a_detached_scheduler_serves_until_it_is_stopped(here):
    here.step("1-first")
    here.treadle("scheduler", "run", "--detach", "--interval", "1h")
    run = enqueue("plan", agent=here.agent, worktree=True).id
    eventually(lambda: treadle.status(run).state == "passed")
    queue.add(gate("command"))
    here.wait_for("at-command")
    assert here.treadle("queue", "stop", "--json").json["stopped"] == 1 and not queue.schedulers()
    here.treadle("queue", "stop", "2")
    assert queue.list_items()[-1].reason == "stopped"
    here.treadle("queue", "add", 'touch "$OUT/last"', "--run")
    here.wait_for("last")
    eventually(lambda: not here.processes())
    treadle.land(run)
    assert here.landed() == ["first"]


def test_no_command_follows_a_failed_one_under_any_scheduler(here):
    queue.add(f"{gate('first')}; false")
    queue.add("touch never")
    schedulers = [here.start("scheduler", "run", "--drain") for _ in range(2)]
    eventually(lambda: queue.schedulers() == 2)
    let_through(here, "first")
    for scheduler in schedulers:
        here.finish(scheduler)
    assert [item.state for item in queue.list_items()] == ["failed", "pending"]
    queue.add(gate("last"))
    queue.remove("2")
    queue.schedule("once")
    here.treadle("queue", "clear", "--purge")
    assert not queue.list_items() and eventually(lambda: not here.processes())


def test_a_pipeline_is_queued_from_one_folder_and_served_from_another(here):
    here.commit(
        {"ops/note.yaml": 'stages: [{name: note, type: exec, options: {cmds: [touch "$OUT/noted"]}}]'}
    )
    run = here.treadle("run", "note.yaml", "--queue", "--json", cwd=here.root / "ops").json["id"]
    fleet = here.treadle("--json").json
    assert (fleet["queue"]["pending"], fleet["gremlins"][0]["liveness"]) == (1, "queued")
    here.treadle("scheduler", "run", "--drain", cwd=here.outside)
    assert treadle.status(run).state == "passed" and (here.outside / "noted").exists()


def test_a_queued_run_has_its_id_and_waits_for_the_checkout(here):
    here.step("1-first", gate("first") + "; touch first")
    here.write("order.md", "Do it.\n")
    here.does("order", "touch order")
    by_hand = here.launch()
    here.wait_for("at-first")
    queued = here.treadle("run", "order.md", "--agent", here.agent, "--queue", "--json").json
    assert queued["state"] == treadle.status().state == treadle.list_runs()[0].state == "queued"
    with pytest.raises(treadle.Refused, match="is queued"):
        treadle.remove(queued["id"])
    assert not queue.schedule("once").started
    let_through(here, "first")
    here.finish(by_hand, 0)
    here.treadle("scheduler", "run", "--drain")
    assert treadle.status(queued["id"]).state == "passed" and len(treadle.list_runs()) == 2
    assert here.landed() == ["first", "order"]


def test_a_bundled_pipeline_that_is_withdrawn_keeps_its_inputs(here):
    script(here.bin / "listen", 'cat >> "$OUT/heard"; exit 1')
    words = ("local", "--instructions", "Add late fees.", "--client", "cmd:listen")
    run = here.treadle("run", *words, "--queue", "--json").json["id"]
    assert treadle.stop(run).state == "stopped"
    assert enqueue(run=run).id == run
    treadle.stop(run)
    assert here.treadle("resume", run, "--json", code=1).json["id"] == run
    assert "Add late fees." in (here.outside / "heard").read_text()


@pytest.mark.parametrize(
    ("words", "later"), [(("queue", "list"), b"echo second"), (("fleet",), b"2 pending")]
)
def test_watching_shows_each_change(here, words, later):
    queue.add("echo first")
    watcher = here.start(*words, "--watch", "0.1")
    assert any(b"No scheduler" in line for line in watcher.stdout)
    queue.add("echo second")
    assert any(later in line for line in watcher.stdout)
    watcher.send_signal(signal.SIGINT)
    here.finish(watcher, 130)
