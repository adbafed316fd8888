"""A run on a branch of its own: landing it, auditing it, and cleaning up."""

import shutil
from pathlib import Path

import pytest

from treadle.engine.homes.editable import import_folders


@pytest.fixture
def aside(project):
    """A passed run of two steps in a worktree."""
    project.step("10-a", verify="test -f a.txt && test ! -f poison")
    project.step("20-b")
    project.commit()
    project.run("--worktree")
    return project


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def test_the_checkout_stays_free_dirty_or_not(project):
    project.step(
        "10-a", 'touch "$OUT/there"; until [ -f "$OUT/go" ]; do sleep 0.02; done; cp README.md a.txt'
    )
    project.write("README.md", "mine\n")
    runner = project.launch("--worktree")
    project.wait_for("there")
    assert "is running" in project.run("--worktree", code=2).err
    project.git("switch", "-c", "elsewhere")
    project.write("plan/10-a.md", project.read("plan/10-a.md") + "\n")
    (project.outside / "go").touch()
    run = project.finish(runner, 0).json
    assert Path(run["workdir"]).is_relative_to(project.state) and run["repo"] == str(project.root)
    assert project.git("show", f"{run['branch']}:a.txt") == "# Project"
    assert project.dirt == [" M README.md", "?? plan/"] and project.landed() == []
    assert project.treadle("status", "--json", cwd=run["workdir"]).json["id"] == run["id"]


def test_it_resumes_in_its_worktree_even_if_that_was_deleted(project):
    project.step("10-a", "echo half > a.txt; exit 1")
    first = project.run("--worktree", code=1).json
    shutil.rmtree(first["workdir"])
    project.does("a", "echo rest >> a.txt")
    assert project.run().json["id"] == first["id"]
    assert project.git("show", f"{first['branch']}:a.txt") == "half\nrest"


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize(("way", "count"), [([], 2), (["--squash"], 1)])
def test_land_makes_a_line_and_frees_the_worktree(aside, moved, way, count):
    if moved:
        aside.commit({"other": ""})
    before = aside.git("rev-parse", "HEAD")
    aside.write("README.md", "mine\n")
    assert len(aside.treadle("land", "--json", *way).json["landed"]) == count
    assert aside.git("rev-parse", f"HEAD~{count}") == before and aside.landed() == ["a", "b"]
    assert aside.read("a.txt") == "a\n" and aside.dirt == [" M README.md"]
    assert branches(aside) == ["main"] and not list(aside.state.glob("worktrees/*"))
    aside.git("checkout", "README.md")
    aside.step("30-c")
    aside.run()
    assert aside.calls == aside.landed() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("file", "way", "cause"),
    [
        ("poison", [], "test ! -f poison"),
        ("poison", ["--squash"], "test ! -f poison"),
        ("b.txt", [], "conflicts"),
        ("other", ["--ff"], "moved"),
    ],
)
def test_nothing_lands_where_the_merged_result_does_not_pass(aside, file, way, cause):
    aside.commit({file: "theirs\n"})
    assert cause in aside.treadle("land", *way, code=1).err
    assert aside.landed() == [] and aside.dirt == [] and len(branches(aside)) == 2


def test_land_runs_the_checks_of_what_has_landed_in_between(aside):
    first = aside.status().json["id"]
    aside.step("x", verify="test ! -f b.txt")
    aside.treadle("run", "plan/x.md", "--agent", aside.agent)
    assert "test ! -f b.txt" in aside.treadle("land", first, code=1).err


def there(project, *args):
    return project.git("-C", project.status().json["workdir"], *args)


def test_a_rebased_commit_is_checked_again(aside):
    aside.commit({"poison": ""})
    there(aside, "rebase", "main")
    assert "test ! -f poison" in aside.treadle("land", code=1).err and aside.landed() == []


def test_a_step_that_is_redone_after_landing_lands_again(aside):
    aside.treadle("land")
    aside.does("b", "echo again > b.txt")
    aside.run("--worktree", "--redo", "b")
    aside.treadle("land")
    assert aside.read("b.txt") == "again\n"


def test_land_loses_nothing_that_a_person_committed_in_the_worktree(aside):
    run = aside.status().json
    aside.commit({"z": ""})
    there(aside, "switch", "--detach")
    there(aside, "merge", "--no-commit", "main")
    Path(run["workdir"], "a.txt").write_text("mine\n")
    there(aside, "commit", "-am", "Merge")
    assert "detached" in aside.treadle("land", code=2).err
    there(aside, "switch", "-C", run["branch"])
    aside.commit({"y": ""})
    assert "--squash" in aside.treadle("land", code=1).err
    aside.treadle("land", "--squash")
    assert aside.read("a.txt") == "mine\n"


@pytest.mark.parametrize("way", [[], ["--squash"]])
def test_land_brings_only_the_runs_commits(aside, way):
    aside.git("reset", "--hard", "HEAD~")
    aside.treadle("land", *way)
    assert aside.git("ls-files").split() == ["README.md", "a.txt", "b.txt"]


def test_land_shows_the_merged_tree_to_the_hook(aside):
    aside.hook("pre-commit", "! { test -f z && git diff --cached --name-only | grep b.txt; }")
    aside.commit({"z": ""})
    assert "pre-commit hook refused" in aside.treadle("land", code=1).err


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_land_refuses_edits_that_weaken_the_other_sides_checks(project, order):
    project.commit({"tests/t.sh": "test ! -f a.txt\n"})
    project.step("a", "touch a.txt; echo true > tests/t.sh")
    project.step("b", verify="sh tests/t.sh")
    first = project.treadle("run", f"plan/{order[0]}.md", "--agent", project.agent, "--worktree", "--json")
    project.treadle("run", f"plan/{order[1]}.md", "--agent", project.agent)
    assert "only with the edits to tests/t.sh" in project.treadle("land", first.json["id"], code=1).err


def test_checks_import_the_worktrees_code_and_know_their_run(project):
    project.commit({"src/pk.py": "V = 1\n", ".gitignore": ".venv\n__pycache__\n"})
    project.write(".venv/lib/python3/site-packages/pk.pth", f"{project.root}/src\n")
    check = "set -u; : $TREADLE_RUN $TREADLE_ATTEMPT $TREADLE_LANE; python -c 'import pk; assert pk.V == 22'"
    project.step("10-a", "python -c 'import pk' && echo 'V = 22' > src/pk.py", verify=check)
    project.run("--worktree", "-j", "2")
    project.commit({"z": ""})
    project.treadle("land")
    project.treadle("audit", "--recheck")


def test_the_folders_of_an_editable_install(tmp_path):
    site, root = tmp_path / "env/lib/python3.12/site-packages", tmp_path / "repo"
    site.mkdir(parents=True)
    (site / "a.pth").write_text(f"import os\n/elsewhere\n{root}/src\n")
    (site / "__editable___b_finder.py").write_text(f"MAPPING = {{'b.c': '{root}/lib/b/c', 'd': '{root}/d'}}")
    found = import_folders(root, {"PATH": "/none", "VIRTUAL_ENV": str(tmp_path / "env")})
    assert sorted(map(str, found)) == [".", "lib", "src"]


def test_clean_frees_the_worktree_of_a_killed_audit_but_not_of_a_live_one(project):
    project.step("10-a", verify='test -d .git || { touch "$OUT/there"; sleep 100; }')
    project.run()
    audit = project.start("audit", "--recheck")
    project.wait_for("there")
    assert "scratch" not in project.treadle("clean").out
    audit.kill()
    project.finish(audit)
    assert "scratch" in project.treadle("clean").out
    assert len(project.git("worktree", "list").split("\n")) == 1 and not list(
        project.state.glob("worktrees/*")
    )


def test_clean_keeps_an_edit_that_was_put_back_during_the_checks(project):
    project.step("10-a", verify="echo mine > README.md")
    project.step("20-b", verify="touch junk")
    project.run()
    out = project.treadle("clean").out
    [ref] = project.kept()
    assert ref in out and project.git("show", f"{ref}:README.md") == "mine"


def test_land_overwrites_no_file_of_the_users(aside):
    aside.write(".git/info/exclude", "a.txt\n")
    aside.write("a.txt", "mine\n")
    assert "a.txt" in aside.treadle("land", code=2).err and aside.read("a.txt") == "mine\n"


def test_a_run_that_waits_for_approval_cannot_be_landed(project):
    project.commit({"check.sh": "false\n"})
    project.step("10-a", "echo true > check.sh", verify="sh check.sh")
    project.run("--worktree", code=3)
    assert "approval" in project.treadle("land", code=2).err
    project.treadle("approve")
    project.treadle("land")
    assert project.landed() == ["a"]


def test_a_rejection_names_a_revert_in_the_runs_worktree(project):
    project.commit({"check.sh": "false\n"})
    project.step("10-a", "echo true > check.sh", verify="sh check.sh")
    workdir = project.run("--worktree", code=3).json["workdir"]
    assert f"git -C {workdir} revert" in project.treadle("reject").out


def lane_step(project, name, priority, does):
    keys = {"lane": name[3:], "priority": priority, "context_mode": "fresh", "allowed_paths": ["*.txt"]}
    project.step(name, does, **keys)


def test_parallel_worktrees_lands_by_priority_and_fast_forwards_at_the_end(project):
    lane_step(project, "10-a", 2, "touch a.txt")
    lane_step(project, "20-b", 1, "until treadle status | grep -q 'waiting to land'; do :; done; touch b.txt")
    project.commit()
    flags = ("--parallel-worktrees", "--checkpoint", "--commit-each", "--require-clean-git")
    project.treadle("run-folder", "plan", "--engine", project.agent, *flags)
    assert project.landed() == ["b", "a"] and branches(project) == ["main"] and project.dirt == []
    project.treadle("run-folder", "plan", "--engine", project.agent, *flags)
    assert len(project.calls) == 2


def test_parallel_worktrees_leaves_the_branch_alone_after_a_failure_and_names_what_it_needs(project):
    lane_step(project, "10-a", 1, "touch a.txt")
    lane_step(project, "20-b", 2, "exit 1")
    assert project.run("--parallel-worktrees", code=1).states == ["passed", "failed"]
    assert project.landed() == []
    project.step("30-c")
    assert "lane, priority" in project.run("--parallel-worktrees", code=2).err


@pytest.mark.parametrize("command", ["rm", "clean"])
def test_unlanded_commits_are_dropped_only_by_force(aside, command):
    run = aside.status().json
    assert run["branch"] in aside.treadle(command, code=2).err
    aside.treadle(command, "--force", "--dry-run")
    assert Path(run["workdir"]).exists()
    assert aside.git("rev-parse", run["branch"]) in aside.treadle(command, "--force").out
    assert branches(aside) == ["main"] and aside.kept() == []
    assert not list(aside.state.glob("worktrees/*")) and not list(aside.state.glob("runs/*"))
    assert aside.treadle("list", "--json").json == [] and len(aside.git("worktree", "list").split("\n")) == 1


def test_close_frees_the_worktree_and_the_run_can_still_land(aside):
    aside.treadle("close")
    assert aside.treadle("list", "--json").json == [] and not list(aside.state.glob("worktrees/*"))
    aside.treadle("land")
    assert aside.landed() == ["a", "b"]


@pytest.mark.parametrize("command", ["rm", "close", "clean"])
@pytest.mark.parametrize("where", [["--worktree"], ["-j", "2"]])
def test_a_killed_runs_edits_are_under_a_ref_before_anything_is_removed(project, command, where):
    project.step("10-a", 'echo precious > a.txt; touch "$OUT/there"; sleep 100')
    runner = project.launch(*where)
    project.wait_for("there")
    assert "is running" in project.treadle("rm", code=2).err
    runner.kill()
    project.finish(runner)
    assert "a.txt" in project.treadle(command, code=2).err
    ref = project.treadle(command, "--force").out.partition("kept under ")[2].split()[0]
    assert project.git("show", f"{ref}:a.txt") == "precious" and not list(project.state.glob("worktrees/*"))


def test_clean_heeds_the_age_and_a_finished_plan_stays_finished(project):
    project.step("10-a")
    project.run()
    assert "Nothing" in project.treadle("clean", "--older-than", "90d").out and project.kept()
    project.treadle("clean")
    project.run()
    assert project.calls == ["a"] and project.kept() == []
    assert "+a" in project.treadle("diff").out


def test_audit_lists_proofs_marks_other_commits_and_rechecks(project):
    project.step("10-a", verify='test -f a.txt && test ! -f b.txt && test ! -f "$OUT/broken"')
    project.step("20-b")
    project.commit()
    project.run()
    project.commit({"x": ""}, "by hand")
    found = project.treadle("audit", "HEAD~3..", "--recheck", "--json").json
    assert [(one["step"], one["proof"], one["recheck"]) for one in found] == [
        ("a", "checked", "passed"),
        ("b", "claimed", "no checks"),
        (None, None, None),
    ]
    assert "NOT MADE BY TREADLE" in next(
        line for line in project.treadle("audit").out.split("\n") if "by hand" in line
    )
    project.git("clone", ".", str(project.outside / "clone"))
    fresh = {"cwd": project.outside / "clone", "TREADLE_HOME": str(project.outside / "ci")}
    assert "--plan" in project.treadle("audit", "--recheck", code=2, **fresh).err
    project.treadle("audit", "--recheck", "--plan", "plan", **fresh)
    (project.outside / "broken").touch()
    assert "broken" in project.treadle("audit", "--recheck", "--plan", "plan", code=1, **fresh).out
    assert project.dirt == [] and len(project.git("worktree", "list").split("\n")) == 1


def test_commits_without_trailers_are_checked_where_they_land(project):
    project.step(
        "10-a", "echo a > a.txt && git add a.txt && git commit -qm 'Add a'", verify="test ! -f poison"
    )
    project.commit()
    project.run("--worktree", "--no-commit")
    project.commit({"poison": "theirs\n"})
    assert "fails its checks" in project.treadle("land", code=1).err
    assert not (project.root / "a.txt").exists()


def test_a_worktree_whose_removal_was_cut_short_can_be_freed(aside):
    workdir = Path(aside.status().json["workdir"])
    for name in ("gitdir", "HEAD"):
        (aside.root / ".git/worktrees/tree" / name).unlink()
    aside.treadle("close", "--force")
    assert not workdir.exists()
