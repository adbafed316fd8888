"""`prune`, and the links of the three tools' names."""

import subprocess
import sys

import treadle
from treadle.api.aliases import make_aliases

pytest_plugins = ["inprocess"]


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
