"""Real suites are not perfectly green."""

import pytest

#: Each file in `cases/` is a test, and holds `ok` or `bad`.
SUITE = """
echo '<testsuite>' > report.xml
for case in cases/*; do
    echo "<testcase name='${case#cases/}'>$(grep -q bad "$case" && echo '<failure/>')</testcase>"
done >> report.xml
echo '</testsuite>' >> report.xml
! grep -l bad cases/*
"""


@pytest.fixture
def red(project):
    project.config(
        verify=[{"run": "sh suite.sh", "junit": "report.xml"}], recovery={"repair": {"enabled": False}}
    )
    project.commit({"suite.sh": SUITE, "cases/old": "bad", "cases/good": "ok"})
    return project


@pytest.mark.parametrize("flags", [[], ["--worktree"], ["--detach"]])
def test_a_red_suite_is_exit_2_with_its_output_before_any_agent(red, flags):
    red.step("10-a")
    refused = red.run(*flags, code=2).err
    assert "cases/old" in refused and "--allow-red" in refused
    assert red.calls == [] and red.dirt == ["?? plan/"] and red.treadle("list", "--json").json == []
    assert red.git("branch", "--format=%(refname:short)") == "main"


def test_validate_runs_it_and_a_dry_run_does_not(red):
    red.step("10-a")
    red.treadle("validate", "plan", "--agent", red.agent, code=2)
    red.run("--dry-run")


@pytest.mark.parametrize(
    ("does", "complaint"),
    [
        ("echo ok > cases/new", None),
        ("echo bad > cases/good", "newly failing: good"),
        ("echo bad > cases/new", "newly failing: new"),
        ("rm cases/good", "no longer run: good"),
        ("rm cases/old", "no longer run: old"),
    ],
)
def test_with_allow_red_only_tests_that_newly_fail_or_vanish_count(red, does, complaint):
    red.step("10-a", does)
    step = red.run("--allow-red", code=int(bool(complaint))).step()
    assert complaint in step["failed_checks"][0]["output"] if complaint else step["proof"] == "checked"


def test_a_test_that_a_step_has_mended_must_stay_mended_across_a_resume(red):
    red.step("10-a", "echo ok > cases/old; exit 1")
    red.step("20-b", "echo bad > cases/old")
    red.does("a", "echo ok > cases/old")
    red.run("--allow-red", "--through", "a")
    assert "newly failing: old" in red.run("--allow-red", code=1).step("b")["failed_checks"][0]["output"]


def test_an_audit_without_the_journal_can_allow_red_too(red):
    red.step("10-a")
    red.run("--allow-red")
    audit, fresh = ("audit", "--recheck", "--plan", "plan"), {"TREADLE_HOME": str(red.outside / "ci")}
    red.treadle(*audit, code=1, **fresh)
    red.treadle(*audit, "--allow-red", **fresh)
    red.write("cases/good", "bad")
    red.git("commit", "--all", "--amend", "--no-edit")
    assert "newly failing: good" in red.treadle(*audit, "--allow-red", code=1, **fresh).out


def test_pytests_flag_names_the_report(project):
    project.commit({"test_x.py": "def test_old(): assert 0\n"})
    project.step("10-a")
    check = "python -m pytest -q --junitxml=out/junit.xml"
    assert project.run("--verify", check, "--allow-red", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").states == [
        "passed"
    ]


def test_without_a_report_a_step_must_make_the_check_pass(project):
    project.step("10-a")
    project.step("20-b", "rm a.txt")
    assert project.run("--verify", "test -f a.txt", "--allow-red", code=1).states == ["passed", "failed"]


def test_it_runs_at_the_root_and_once_for_a_tree(project):
    project.config(verify='test -f README.md && echo >> "$OUT/runs"')
    project.step("10-a", working_directory="plan")
    project.step("20-b")
    project.commit()
    project.run("--through", "a")
    project.run()
    assert (project.outside / "runs").read_text() == "\n" * 3


def test_what_it_wrote_before_a_kill_is_put_back(project):
    project.config(
        verify='test -f "$OUT/there" || { echo x | tee junk >> README.md; touch "$OUT/there"; sleep 100; }'
    )
    project.step("10-a")
    project.commit()
    runner = project.launch()
    project.wait_for("there")
    runner.kill()
    runner.wait()
    assert "put back" in project.run().err and project.dirt == []
