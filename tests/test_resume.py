"""Going on with a run: after a failure, a stop, or a change of mind."""

import shutil

import pytest


@pytest.fixture
def failed(project):
    """A and B have passed, and C has failed its check."""
    project.step("10-a")
    project.step("20-b")
    project.step("30-c", verify="grep -q fixed c.txt", recovery={"repair": {"enabled": False}})
    project.commit()
    project.run(code=1)
    return project


def test_passed_steps_run_once_however_often_the_run_is_resumed(failed):
    failed.treadle("resume", code=1)
    failed.does("c", "echo fixed > c.txt")
    failed.treadle("resume")
    assert failed.calls == ["a", "b", "c", "c", "c"] and failed.landed() == ["a", "b", "c"]
    assert "grep -q fixed" in failed.prompt("c", 3).partition("Repair Instructions")[2]


def test_the_checks_run_first_since_a_person_may_have_fixed_it(failed):
    failed.write("c.txt", "fixed\n")
    failed.write("README.md", "mine\n")
    resumed = failed.treadle("resume")
    assert "counted as its work: README.md, c.txt" in resumed.out
    assert failed.calls == ["a", "b", "c"] and failed.files() == ["README.md", "c.txt"]


def test_the_fix_may_be_a_persons_commit(failed):
    failed.commit({"c.txt": "fixed\n"}, "by hand")
    assert failed.run().states == ["passed"] * 3
    assert failed.calls == ["a", "b", "c"] and failed.git("log", "-1", "--format=%s") == "by hand"


def test_the_fix_may_be_to_the_check(failed):
    failed.step("30-c", verify="grep -q c c.txt")
    failed.treadle("resume")
    assert failed.calls == ["a", "b", "c"] and failed.files() == ["c.txt"]
    assert failed.dirt == [" M plan/30-c.md"]


def test_fresh_clears_the_leftovers_and_says_where_they_are(failed):
    failed.write("notes.txt", "mine")
    failed.does("a", "test ! -e c.txt && echo again > a.txt; exit 1")
    again = failed.run("--fresh", code=1)
    ref = again.err.partition("cleared its changes: c.txt (kept under ")[2].partition(")")[0]
    assert failed.git("show", f"{ref}:c.txt") == "c"
    assert failed.read("a.txt") == "again\n" and failed.read("notes.txt") == "mine"


def test_fresh_does_not_clear_a_persons_edits(failed):
    failed.write("README.md", "mine\n")
    assert "modified: README.md" in failed.run("--fresh", code=2).err
    assert failed.read("README.md") == "mine\n"


def test_a_step_that_is_put_before_the_failed_one_runs_on_a_clean_tree(failed):
    failed.step("25-prepare", "test ! -e c.txt && touch ready")
    failed.does("c", "echo fixed > c.txt")
    failed.run()
    assert failed.landed() == ["a", "b", "prepare", "c"] and failed.files("HEAD~") == ["ready"]


def test_a_finished_plan_does_nothing_and_a_longer_one_runs_its_new_steps(project):
    project.step("10-a")
    first = project.run()
    assert project.run().json["id"] == first.json["id"] and project.calls == ["a"]
    project.step("20-b")
    assert project.run().json["id"] == first.json["id"] and project.landed() == project.calls == ["a", "b"]


@pytest.mark.parametrize("change", ["text", "commit"])
@pytest.mark.parametrize(("flag", "calls"), [("--keep", ["a"]), ("--redo", ["a", "a"])])
def test_a_passed_step_that_has_changed_needs_a_decision(project, change, flag, calls):
    project.step("10-a", "echo $TREADLE_ATTEMPT > a.txt")
    project.run()
    if change == "text":
        project.step("10-a", "echo $TREADLE_ATTEMPT > a.txt", body="Something else.\n")
    else:
        project.git("reset", "--hard", "HEAD~")
    refused = project.run(code=2).err
    assert all(word in refused for word in ("--redo a", "--keep a", "--fresh"))
    project.run(flag, "a")
    project.run()
    assert project.calls == calls


def test_a_rebased_commit_still_counts(project):
    project.step("10-a")
    project.run()
    project.git("commit", "--amend", "--no-edit", "--date=2020-01-01T00:00:00")
    assert project.run().step()["commits"] == [project.git("rev-parse", "HEAD")]
    assert project.calls == ["a"]


def test_a_moved_checkout_keeps_its_run_and_a_copy_does_not_share_it(failed):
    first = failed.status().json["id"]
    shutil.copytree(failed.root, failed.outside / "copy", symlinks=True)
    failed.treadle("status", cwd=failed.outside / "copy", code=2)
    failed.root = failed.root.rename(failed.outside / "moved")
    failed.write("c.txt", "fixed\n")
    assert failed.treadle("resume", "--json").json["id"] == first and failed.landed() == ["a", "b", "c"]


def test_resume_remembers_the_flags_that_are_left_out(project):
    project.step("10-a", 'touch a.txt; test -f "$OUT/ok" || exit 1')
    project.run("--no-commit", code=1)
    (project.outside / "ok").touch()
    project.treadle("resume", "plan")
    assert project.landed() == [] and project.calls == ["a", "a"]


def test_an_error_that_an_earlier_start_met_does_not_end_this_one(project):
    hang = '[ -e "$OUT/mended" ] || { touch "$OUT/checking"; sleep 600; }'
    project.step("10-a", '[ -e "$OUT/mended" ] || exit 1; touch a.txt', verify=f"{hang}; test -e a.txt")
    project.commit()
    runner = project.launch()
    project.wait_for("checking")
    runner.kill()
    project.finish(runner)
    (project.outside / "mended").touch()
    assert project.treadle("resume", "--json").states == ["passed"] and project.calls == ["a", "a"]
