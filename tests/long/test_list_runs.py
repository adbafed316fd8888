"""Task lists, run in lanes and worktrees, and taken up again."""

import json

import pytest
from test_lists import RALPH, SPEC_KIT, ready, run, task


def test_lanes_tick_neighbouring_lines_and_tests_first_may_leave_the_suite_red(project):
    ready(project, "tasks.md", SPEC_KIT, "T002 T003 T005 T006")
    project.does("T004a", "touch T004a.txt; sed -i 's/\\[ \\]/[x]/' tasks.md")
    suite = ("--verify", "test ! -e T002.txt || test -e T005.txt")
    run(project, "tasks.md", *suite, "-j", "2", "--through", "T004a")
    assert project.read("tasks.md").count("[x]") == 3
    done = run(project, "tasks.md", *suite, "-j", "2")
    assert [step["proof"] for step in done.json["steps"][1:]] == ["claimed"] * 2 + ["checked"] * 3
    assert len(project.calls) == 5 and project.dirt == []
    assert all(project.files(f"HEAD~{n}")[1:] == ["tasks.md"] for n in range(5))


@pytest.mark.parametrize("where", ["untracked", "ignored", "outside", "--no-commit"])
def test_a_list_that_is_not_committed_is_ticked_where_it_is(project, where):
    name = "../prd.json" if where == "outside" else "prd.json"
    project.commit({".gitignore": "prd.json" * (where == "ignored")})
    project.write(name, RALPH)
    flags = [where] if where == "--no-commit" else []
    if flags:
        project.commit()
    project.does("US-2", "touch early")
    project.does("US-1", f"touch late; rm {name}")
    run(project, name, *flags)
    assert project.read(name) == RALPH.replace('"true"', "true").replace(":false", ":true")
    assert project.files() == (["prd.json"] if flags else ["late"])


def test_an_agents_ticks_do_not_count_after_a_kill(project):
    ready(project, "TODO.md", "- [ ] A\n- [ ] B\n", "b")
    project.does("a", "sed -i 's/\\[ \\]/[x]/' TODO.md; touch $OUT/ticked; sleep 100")
    process = project.start("run", "TODO.md", "--agent", project.agent)
    project.wait_for("ticked")
    process.kill()
    process.communicate()
    project.does("a", "touch a.txt")
    assert "put back TODO.md" in run(project, "TODO.md").err
    assert project.landed() == ["a", "b"] and project.git("show", "HEAD~:TODO.md") == "- [x] A\n- [ ] B"


def test_a_person_may_tick_a_blocked_item_and_redo_a_ticked_one(project):
    ready(project, "TODO.md", "- [ ] A\n- [ ] B\n", "b")
    project.does("a", "echo 'STATUS: BLOCKED'; exit")
    run(project, "TODO.md", code=3)
    project.commit({"TODO.md": "- [x] A\n- [ ] B\n"})
    assert run(project, "TODO.md").states == ["skipped", "passed"]
    run(project, "TODO.md", "--redo", "a", code=3)
    project.does("a", "touch a.txt")
    assert run(project, "TODO.md").states == ["passed", "passed"] and project.files() == ["a.txt"]


def test_a_worktree_run_ticks_on_its_branch_and_an_item_that_only_checks_commits_its_tick(project):
    ready(project, "TODO.md", "- [ ] A\n- [ ] [VERIFY] B\n", "a")
    project.does("b", "true")
    run(project, "TODO.md", "--worktree", "--verify", "true")
    assert "[x]" not in project.read("TODO.md")
    project.treadle("land")
    assert project.read("TODO.md").count("[x]") == 2 and project.files() == ["TODO.md"]


@pytest.mark.parametrize("name", ["TODO.md", "../TODO.md"])
def test_a_list_that_is_not_on_the_runs_branch_is_ticked_when_that_lands(project, name):
    project.write(name, "- [ ] A\r\n- [ ] B\r\n")
    for step in "ab":
        project.does(step, f"touch {step}.txt")
    run(project, name, "--worktree")
    assert "[x]" not in project.read(name)
    project.write(name, "- [ ] A\r\n- [ ] B\r\n  and more\r\n")
    project.treadle("land")
    assert (project.root / name).read_bytes() == b"- [x] A\r\n- [ ] B\r\n  and more\r\n"


@pytest.mark.parametrize("jobs", [1, 4])
def test_no_unrelated_item_meets_the_red_suite(project, jobs):
    tasks = [task(1, title="Write failing tests"), task(2), task(3, needs=[1]), task(4, needs=[2])]
    ready(project, "tasks.json", json.dumps({"tasks": tasks}), "1 2 3 4")
    done = run(project, "tasks.json", "--verify", "test ! -e 1.txt || test -e 3.txt", "-j", jobs)
    assert project.landed() == project.calls == ["2", "1", "3", "4"] and done.step("3")["proof"] == "checked"
