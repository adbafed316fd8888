"""`complete`, `fail`, `reconcile`, `prune`, and the links of the three tools' names."""

import subprocess
import sys

from harness import eventually

import treadle
from treadle.api.aliases import make_aliases

pytest_plugins = ["inprocess"]
WAITS = 'touch b.txt; test -e "$OUT/began" || { touch "$OUT/began"; sleep 100; }'


def test_a_dead_run_is_found_marked_and_still_resumed(project):
    project.step("10-b", WAITS)
    runner = project.launch()
    project.wait_for("began")
    mark = ("reconcile", "--older-than", "0s", "--mark-failed", "--json")
    assert [run["state"] for run in project.treadle(*mark).json] == ["running"]
    runner.kill()
    project.finish(runner)
    assert project.treadle("reconcile", "--json").json == []
    assert [run["state"] for run in project.treadle(*mark).json] == ["failed"]
    assert project.run().states == ["passed"] and project.landed() == ["b"]


def test_complete_stops_a_run_and_passes_no_step(project):
    project.step("10-b", WAITS)
    run = project.run("--detach").json["id"]
    project.wait_for("began")
    marked = project.treadle("complete", run, "--json")
    assert (marked.json["state"], marked.states, project.landed()) == ("passed", ["pending"], [])
    assert "by a person" in marked.json["reason"] and "has passed" in project.treadle("fail", run, code=2).err
    eventually(lambda: not project.processes())


def test_prune_keeps_work_that_is_on_no_branch(here):
    here.step("10-a")
    here.write("order.md", "Work.")
    here.does("order", "touch o.txt; exit 1")
    passed = treadle.run("plan", agent=here.agent)
    failed = treadle.run("order.md", agent=here.agent)
    assert f"{failed.id} is kept" in here.treadle("prune").out
    assert [run.id for run in treadle.list_runs()] == [failed.id]
    assert treadle.run("plan", agent=here.agent).id == passed.id and here.calls == ["a", "order"]


def test_aliases_overwrite_nothing_and_answer_as_their_tools(here):
    program = here.bin / "treadle"
    program.write_text(f"#!{sys.executable}\nfrom treadle.cli.main import console\nconsole()\n")
    program.chmod(0o755)
    (here.bin / "gremlins").symlink_to("gone")
    assert [one.state for one in make_aliases(dry_run=True)] == ["planned", "planned", "taken"]
    assert [one.state for one in make_aliases()] == ["made", "made", "taken"]
    assert [one.state for one in make_aliases()] == ["present", "present", "taken"]
    assert str((here.bin / "gremlins").readlink()) == "gone"
    here.write("orders/deep/note.md", "Work.")
    here.does("note", "touch note.txt")
    subprocess.run(["promptgrinder", "run", "orders", "--engine", here.agent], check=True)
    assert here.landed() == [] and (here.root / "note.txt").exists()
