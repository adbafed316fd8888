"""Named workers, their tasks, and reviews."""

import pytest
from staff import Team, phases

from treadle import Refused
from treadle.api import queue, reviews, tasks, workers

pytest_plugins = ["inprocess"]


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


def test_a_secret_in_a_task_is_neither_stored_nor_shown(here):
    team, secret = Team(here, {"clerk": "."}), "correct-horse-battery"
    file = team.write("fees", env={"SHOP_TOKEN": secret}, verify=f'test "$SHOP_TOKEN" = {secret}')
    file.write_text(text := f"{file.read_text()}Log in with {secret}. A log said [masked:OTHER_KEY].")
    tasks.assign("clerk", file)
    assert "[masked:SHOP_TOKEN]" in tasks.show("fees").text
    file.unlink()
    with pytest.raises(Refused, match="the secret SHOP_TOKEN"):
        workers.start("clerk")
    file.write_text(text)
    assert "horse" not in here.treadle("worker", "start", "clerk", "--dry-run").text
    assert "horse" not in here.treadle("worker", "start", "clerk").text and secret in here.prompt("fees")
    assert not any(b"horse" in path.read_bytes() for path in here.state.rglob("*") if path.is_file())
    with pytest.raises(Refused, match="several lines"):
        tasks.assign("clerk", team.write("fines", env={"SIGNING_KEY": "its first line\nand its second"}))


def test_the_runtime_settings_reach_the_agent(here, monkeypatch):
    def agent(worker):
        return workers.preview(worker)[0].steps[0].agent

    team = Team(here, {"clerk": ".", "auditor": "."}, runtime=None)
    with pytest.raises(Refused, match="needs 'runtime'"):
        workers.list_workers()
    here.write("../home/.promptgrinder/config.yaml", "runtime: {default: claude, codex: {effort: low}}")
    here.write(".ai/config.yaml", "runtime: {codex: {model: wren, executable: bin/codex}}")
    monkeypatch.setenv("PROMPTGRINDER_RUNTIME_DEFAULT", "codex")
    monkeypatch.setenv("PROMPTGRINDER_RUNTIME_CODEX_SANDBOX", "danger-full-access")
    tasks.assign("clerk", team.write("fees"))
    tasks.assign("auditor", team.write("count", sandbox="read-only"))
    spec = agent("clerk")
    assert (str(spec), spec.effort, spec.program) == ("codex:wren", "low", str(here.root / "bin/codex"))
    assert (spec.sandbox, agent("auditor").sandbox) == ("danger-full-access", "read-only")
    monkeypatch.setenv("PROMPTGRINDER_RUNTIME_CODEX_SANDBOX", "readonly")
    monkeypatch.setenv("PROMPTGRINDER_RUNTIME_CODEX_REQUIRED_CAPABILITIES_COST", "true")
    with pytest.raises(Refused, match=r"(?s)did you mean 'read-only'.*lacks the capability 'cost'"):
        agent("clerk")
