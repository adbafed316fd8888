"""Named workers, their tasks, and reviews."""

import shlex

import pytest
from staff import Team
from test_docs import blocks

from treadle import Refused
from treadle.api import queue, reviews, tasks, workers

pytest_plugins = ["inprocess"]


def phases():
    return {task.id: task.phase for task in tasks.list_tasks()}


def test_a_task_from_assignment_to_acceptance(here):
    team = Team(here, {"clerk": ".", "auditor": "."}, paths={"allowed": ["*.txt"]})
    file = team.write("fees", verify="grep fees fees.txt")
    assert team.ask("task", "assign", "clerk", file)["task"]["status"] == "assigned"
    file.write_text("Edited later.\n")
    start = here.git("rev-parse", "HEAD")
    assert team.ask("worker", "start", "clerk")["state"] == "awaiting_review"
    prompt = here.prompt("fees")
    assert all(word in prompt for word in ("Library", "Does what a clerk does.", "*.txt", "Do fees."))
    assert here.landed("work/clerk/fees") == ["fees"]
    assert (here.git("branch", "--show-current"), here.git("rev-parse", "HEAD")) == ("main", start)

    here.treadle("review", "submit", "fees", "clerk", "--summary", "All good", "--validation", "A=1 make=ok")
    review = team.ask("review", "show", "fees")
    (evidence,), (statement,) = review["evidence"], review["statements"]
    assert (evidence["proof"], evidence["changed_paths"]) == ("checked", ["fees.txt"])
    assert "+fees" in evidence["diff"] and "grep fees fees.txt" in evidence["checks"][0]
    assert statement["validation"] == [{"command": "A=1 make", "result": "ok"}]
    shown = here.treadle("review", "inspect", "fees").out
    assert shown.index("+fees") < shown.index("has not checked") < shown.index("All good")

    with pytest.raises(Refused, match="require_separate_reviewer"):
        reviews.decide("fees", "clerk", accept=True, reason="Mine")
    assert (
        team.ask("review", "accept", "fees", "auditor", "--reason", "Right")["task"]["status"] == "accepted"
    )
    assert len(reviews.decide("fees", "auditor", accept=True, reason="Again").decisions) == 1
    assert workers.status("clerk").state == "idle" and here.git("rev-parse", "HEAD") == start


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


def test_a_breach_blocks_the_worker_and_its_worktree(here):
    team = Team(here, {"clerk": ".", "auditor": "."}, paths={"forbidden": ["README.md"]})
    tasks.assign("clerk", team.write("fees", "echo oops >> README.md"))
    tasks.assign("auditor", team.write("count"), enqueue=True)
    blocked = team.ask("worker", "start", "clerk", code=3)
    assert blocked["state"] == "blocked" and "oops" in here.read("README.md")
    assert "task retry fees" in here.treadle("resume", blocked["task"]["run"], code=2).err
    said = []
    assert not queue.schedule("once", say=said.append).started and "fees is blocked" in said[0]

    ref = team.ask("task", "cancel", "fees")["task"]["reason"].rpartition(" ")[2].rstrip(")")
    assert "oops" in here.git("show", f"{ref}:README.md") and "oops" not in here.read("README.md")
    assert here.git("branch", "--format=%(refname:short)") == "main"
    assert workers.cancel("fees").phase == "canceled"
    queue.schedule("drained")
    assert phases() == {"fees": "canceled", "count": "awaiting_review"}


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


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("tasks/Late Fees.md", "Do.", "did you mean 'late-fees'?"),
        ("tasks/fees.txt", "Do.", "a .md or .pg file"),
        ("../fees.md", "Do.", "must be inside"),
        ("tasks/fees.md", "---\nverfy: make\n---\nDo.", r"tasks/fees.md:2: unknown key 'verfy'"),
        ("tasks/fees.md", "---\nverify:make\n---\nDo.", "must be a mapping"),
        ("tasks/fees.md", "\n", "the body is blank"),
    ],
)
def test_a_bad_task_is_not_taken(here, name, text, expected):
    Team(here, {"clerk": "."})
    with pytest.raises(Refused, match=expected):
        tasks.assign("clerk", here.write(name, text))
    assert not phases()


def test_a_bad_roster_is_refused_by_line(here):
    Team(here, {"clerk": "."})
    good = here.read(".ai/workers.yaml")
    for old, new, expected in [
        ("role:", "rolle:", r"workers.yaml:\d+: unknown key 'rolle'"),
        ("clerk:", "The Clerk:", "not a slug"),
        ("work/clerk", "work..clerk", "a branch's name"),
        ("cmd:agent", "codx", "did you mean 'codex'"),
        ("version: 1", "version: 2", "'version' cannot be"),
    ]:
        here.write(".ai/workers.yaml", good.replace(old, new))
        with pytest.raises(Refused, match=expected):
            workers.list_workers()
    here.write(".ai/workers.yaml", "\ufeff" + good.replace("\n", "\r\n"))
    assert [worker.id for worker in workers.list_workers()] == ["clerk"]


def test_assigning_queues_behind_the_present_task(here):
    team = Team(here, {"clerk": "."})
    for name in "abc":
        tasks.assign("clerk", team.write(name))
    with pytest.raises(Refused, match="already"):
        tasks.assign("clerk", "tasks/a.md")
    with pytest.raises(Refused, match="by passing its checks"):
        reviews.submit("a", "clerk", summary="Done", validation=["make=ok"])
    here.treadle("task", "queue", "remove", "clerk", "b")
    assert phases() == {"a": "assigned", "b": "canceled", "c": "pending"}
    assert tasks.assign("clerk", "tasks/b.md").phase == "pending"
    assert [task["id"] for task in team.ask("task", "list", "--worker", "clerk")["tasks"]] == ["a", "b", "c"]
    for words in (["worker", "list"], ["worker", "show", "clerk"], ["task", "show", "a"], ["task", "list"]):
        assert "clerk" in here.treadle(*words).out


def test_the_manual_works_as_it_is_written(here):
    roster = blocks("workers.md", "yaml")[0].replace("codex", here.agent)
    here.commit({".ai/workers.yaml": roster, "tasks/late-fees.md": "Add late fees.\n"})
    here.does("late-fees", "mkdir lending; touch lending/fees")
    for line in blocks("workers.md", "sh")[0].splitlines():
        here.treadle(*shlex.split(line)[1:])
    assert phases() == {"late-fees": "accepted"}
