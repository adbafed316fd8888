"""Tasks that take more than one start."""

import shlex
import shutil

import pytest
from staff import Team, phases
from test_docs import blocks

from treadle import Refused
from treadle.api import queue, reviews, tasks, workers

pytest_plugins = ["inprocess"]


def test_a_rejected_task_goes_to_the_tail_and_is_told_why(here):
    team = Team(here, {"clerk": ".worktrees/clerk", "auditor": "."})
    here.config(setup=['echo set >> "$OUT/setups"'])
    tasks.assign("clerk", team.write("fees", "echo more >> fees.txt"), enqueue=True)
    tasks.assign("clerk", team.write("fines"), enqueue=True)
    here.treadle("scheduler", "run", "--drain")
    assert phases() == {"fees": "awaiting_review", "fines": "pending"}
    here.treadle("review", "reject", "fees", "auditor", "--reason", "Too low")
    assert [item.task for item in queue.list_items("clerk")] == ["fines", "fees"]
    here.treadle("task", "queue", "reorder", "clerk", "fees", "1")
    here.treadle("worker", "start", "clerk")
    assert "Too low" in here.prompt("fees") and (here.outside / "setups").exists()
    first, second = (entry.value for entry in reviews.show("fees").evidence)
    assert second["commits"][:1] == first["commits"] and second["diff"].count("+more") == 2
    assert second["proof"] == "claimed" and not any("worktrees" in line for line in here.dirt)


def test_straying_blocks_too(here):
    team = Team(here, {"clerk": "."}, paths={"allowed": ["lending/**"]})
    tasks.assign("clerk", team.write("fees", "touch stray; exit 0"), enqueue=True)
    queue.schedule("drained")
    assert workers.status("clerk").state == "blocked" and (here.root / "stray").exists()


def test_a_failed_task_is_retried_in_the_same_run(here):
    team = Team(here, {"clerk": "../clerk's tree"})
    tasks.assign("clerk", team.write("fees", verify="test -e fixed", recovery={"repair": {"enabled": False}}))
    failed = team.ask("worker", "start", "clerk", code=1)
    assert failed["state"] == "failed" and not here.landed("work/clerk/fees")
    (here.outside / "clerk's tree/fixed").touch()
    task = team.ask("task", "retry", "fees")["task"]
    assert (task["status"], task["run"], here.calls) == ("awaiting_review", failed["task"]["run"], ["fees"])
    assert workers.reset("clerk").phase == "awaiting_review" and workers.status("clerk").state == "idle"


def test_what_keeps_a_task_from_starting(here):
    team = Team(here, {"clerk": "."})
    here.write(".ai/config.yaml", "runtime: {cmd: {required_capabilities: {sandbox: true, images: false}}}")
    tasks.assign("clerk", team.write("fees"))
    with pytest.raises(Refused, match="lacks the capability 'sandbox'"):
        workers.start("clerk")
    launch = team.ask("worker", "start", "clerk", "--dry-run", "--runtime", "simulated")["launch"]
    assert (launch["agent"], launch["branch"], phases()) == (
        "simulated",
        "work/clerk/fees",
        {"fees": "assigned"},
    )
    here.write(".ai/config.yaml", "")
    here.git("branch", "work/clerk/fees")
    assert "not made for this task" in here.treadle("worker", "start", "clerk", "--detach", code=2).err
    here.git("branch", "-d", "work/clerk/fees")
    here.write("README.md", "Mine.\n")
    assert "uncommitted" in here.treadle("worker", "start", "clerk", code=2).err
    assert (here.git("branch"), here.read("README.md"), here.calls) == ("* main", "Mine.\n", [])


def test_the_manual_works_as_it_is_written(here):
    roster = blocks("workers.md", "yaml")[0].replace("codex", here.agent)
    here.commit({".ai/workers.yaml": roster, "tasks/late-fees.md": "Add late fees.\n"})
    here.does("late-fees", "mkdir lending; touch lending/fees")
    for line in blocks("workers.md", "sh")[0].splitlines():
        here.treadle(*shlex.split(line)[1:])
    assert phases() == {"late-fees": "accepted"}


@pytest.mark.parametrize("worktree", [".", ".worktrees/clerk", "../clerk"])
def test_tasks_follow_a_checkout_that_moves(here, monkeypatch, worktree):
    team = Team(here, {"clerk": worktree}, separate=False)
    tasks.assign("clerk", team.write("fees", 'echo x >> fees.txt; test -e "$OUT/mended" || exit 1'))
    tasks.assign("clerk", team.write("fines"))
    run = team.ask("worker", "start", "clerk", code=1)["task"]["run"]
    assert not tasks.list_tasks(repo=shutil.copytree(here.root, here.outside / "copy", symlinks=True))

    here.root = here.root.rename(here.outside / "moved")
    monkeypatch.chdir(here.root)
    (here.outside / "mended").touch()
    assert phases() == {"fees": "failed", "fines": "pending"}
    if worktree != ".":
        hint = here.treadle("task", "retry", "fees", code=2).err.rpartition("type: git ")[2]
        here.git(*shlex.split(hint))
    assert team.ask("task", "retry", "fees")["task"]["run"] == run
    reviews.decide("fees", "clerk", accept=True, reason="Right")
    queue.schedule("drained")
    assert here.landed("work/clerk/fees") == ["fees"] and here.landed("work/clerk/fines") == ["fines"]


def test_a_task_that_is_given_out_again_is_not_told_of_old_rejections(here):
    team = Team(here, {"clerk": ".", "auditor": "."})
    tasks.assign("clerk", team.write("fees"))
    here.treadle("worker", "start", "clerk")
    reviews.decide("fees", "auditor", accept=False, reason="Too low")
    workers.cancel("fees")
    tasks.assign("auditor", "tasks/fees.md")
    assert "Too low" not in str(workers.preview("auditor")[0].steps[0].preamble)
