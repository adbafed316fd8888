"""What a step may touch, and what treadle leaves alone."""

import os
import subprocess
import sys

import pytest

ODD_NAMES = ["docs/[id].md", 'docs/a"b.md', "docs/größe 1.md"]
any_bytes = pytest.mark.skipif(sys.platform == "darwin", reason="APFS takes only UTF-8 names")


@any_bytes
def test_odd_names_are_in_scope_and_committed_exactly(project):
    does = "mkdir docs; " + "; ".join(f"echo x > '{name}'" for name in ODD_NAMES)
    project.step(
        "10-a",
        does + """; echo x > "docs/$(printf 'l\\351\\nn')" """,
        allowed_paths=["docs/**"],
        verify="true",
    )
    project.run()
    assert project.files() == [*ODD_NAMES, os.fsdecode(b"docs/l\xe9\nn")]


@any_bytes
def test_a_stray_with_a_name_that_is_not_utf8_is_reported(project):
    project.step("10-a", """echo x > "$(printf 'l\\351')" """, allowed_paths=["docs/**"])
    assert "outside allowed_paths" in project.run(code=1).json["reason"]
    project.treadle("resume", code=1)


def test_a_stray_is_a_failed_check_that_a_repair_can_mend(project):
    does = "touch a.txt; if [ $TREADLE_ATTEMPT = 1 ]; then touch stray; else rm stray; fi"
    project.step("10-a", does, allowed_paths=["a.txt"], verify="true")
    assert project.run().attempts() == [("run", "failed", "scope"), ("repair", "passed", None)]
    assert "stray" in project.prompt("a", 2) and project.files() == ["a.txt"]


@pytest.mark.parametrize(
    "does",
    [
        "mkdir docs; git mv README.md docs/README.md",
        "echo x >> README.md; git add README.md",
        "git update-index --assume-unchanged README.md; echo x >> README.md",
        "chmod +x README.md",
        "echo x >> README.md; git commit -qam x; git checkout -q HEAD~ README.md",
    ],
)
def test_scope_sees_every_way_of_changing_a_file(project, does):
    project.step("10-a", f"{does}; mkdir -p docs; touch docs/a", allowed_paths=["docs/**"])
    assert "README.md" in project.run(code=1).json["reason"]
    assert project.git("rev-list", "--count", "HEAD") == "1"


def test_a_hidden_edit_is_still_seen_on_resume(project):
    project.step(
        "10-a",
        "git update-index --skip-worktree README.md; echo x >> README.md",
        forbidden_paths=["README.md"],
    )
    project.run(code=1)
    assert "README.md" in project.treadle("resume", "--json", code=1).json["reason"]


@pytest.mark.parametrize(("file", "code"), [("a.txt", 0), ("other.txt", 1)])
def test_the_agents_own_commits_are_measured_from_the_steps_start(project, file, code):
    project.write("notes.txt", "mine")
    project.step("10-a", f"echo a > {file}; git add -A; git commit -qm agent", allowed_paths=["a.txt"])
    run = project.run(code=code)
    assert "agent" not in project.git("log", "--format=%s").split("\n")
    assert "agent" in project.git("log", "--format=%s", *project.kept()).split("\n")
    if code:
        assert run.attempts() == [("run", "failed", "scope")]
    else:
        assert project.files() == ["a.txt"] and project.dirt == ["?? notes.txt", "?? plan/"]


def test_a_forbidden_path_fails_the_step_at_once(project):
    project.step(
        "10-a", "mkdir -p db/.old; touch db/.old/x.sql", forbidden_paths=["db/**/*.sql"], verify="true"
    )
    assert project.run(code=1).attempts() == [("run", "failed", "scope")]


def test_an_ignored_file_counts_where_it_is_forbidden(project):
    project.commit({".gitignore": ".env\nbuild/\n"})
    project.write(".env", "A=1\n")
    project.step("10-a", "touch a; mkdir build; touch build/x; echo A=2 > .env", forbidden_paths=[".env"])
    reason = project.run(code=1).json["reason"]
    assert "scope" in reason and ".env" in reason and "build" not in reason
    project.treadle("resume", code=1)  # the leftover is not taken for the baseline
    with open(reason.partition("it was as in ")[2].rstrip(")")) as copy:
        project.write(".env", copy.read())
    project.treadle("resume")
    assert project.calls == project.landed() == ["a"] and project.read(".env") == "A=1\n"


def test_caches_and_the_users_untracked_files_are_neither_committed_nor_removed(project):
    project.commit({"lib/m.py": ""})
    project.write("notes.txt", "mine")
    does = "touch a.txt; cd lib; python -c 'import m'"
    project.step(
        "10-a", does, allowed_paths=["a.txt"], forbidden_paths=["lib/**"], verify="python -c 'import lib.m'"
    )
    project.run()
    assert project.files() == ["a.txt"]
    assert project.dirt == ["?? lib/__pycache__/", "?? notes.txt", "?? plan/"]
    assert "notes.txt" not in project.git("log", "--all", "--name-only")


def test_an_untracked_file_that_a_step_edits_is_committed_and_its_original_kept(project):
    project.write("notes.txt", "mine\n")
    project.write("old.txt", "old\n")
    project.step("10-a", "echo theirs > notes.txt; rm old.txt; git gc -q --prune=now")
    said = project.run().err
    assert f"git show {project.kept()[0]}~:PATH): notes.txt, old.txt" in said
    assert project.files() == ["notes.txt"]
    assert [project.git("show", f"{project.kept()[0]}~:{name}") for name in ("notes.txt", "old.txt")] == [
        "mine",
        "old",
    ]


def test_dropping_a_line_from_gitignore_does_not_commit_the_users_ignored_files(project):
    project.commit({".gitignore": ".env\n*.db\ndata/\n"})
    for path in (".env", "replaced.db", "data/old"):
        project.write(path, "A=1\n")
    does = "echo '*.log' > .gitignore; touch new data/new data/old; echo x > x; mv x replaced.db"
    project.step("10-a", does, verify="true")
    project.step("20-b")
    said = project.run().err
    assert (project.files("HEAD~"), project.files()) == ([".gitignore", "data/new", "new"], ["b.txt"])
    assert "left out: .env, data/old, replaced.db" in said and "its work: data/new" in said
    assert project.read(".env") == "A=1\n"


def test_a_folder_that_moves_while_a_gitignore_changes_is_committed(project):
    project.commit({".gitignore": "lib/\n", "src/a": "a", "src/.gitignore": "*.o\n", "old/b": "b"})
    project.step("10-a", "mv src pkg; mv old lib; echo build > .gitignore")
    project.run()
    assert {"pkg/a", "pkg/.gitignore", "lib/b"} <= {*project.files()} and project.dirt == ["?? plan/"]


def test_switching_branch_fails_the_step_and_stops_the_run(project):
    project.step("10-a", "git switch -qc other; echo a > a.txt", verify="true")
    project.step("20-b")
    run = project.run(code=1)
    assert "branch changed from main to other" in run.json["reason"]
    assert project.calls == ["a"] and project.landed("other") == project.landed("main") == []
    assert project.git("show", f"{run.step()['ref']}:a.txt") == "a"
    assert "git switch main" in project.treadle("resume", code=2).err
    project.git("switch", "main")
    project.treadle("resume")
    assert project.landed("main") == ["a", "b"]


@pytest.mark.parametrize("more", ["", "git -C sub commit -q --allow-empty -m x"])
def test_a_nested_repository_fails_the_step(project, more):
    project.step("10-a", f"git init -q sub; touch sub/x; {more}")
    assert "nested repository: sub" in project.run(code=1).json["reason"]


def test_a_nested_repository_that_was_there_before_is_left_alone(project):
    project.git("init", "vendor")
    project.step("10-a")
    project.run()
    assert project.files() == ["a.txt"]


@pytest.mark.parametrize(
    "path", ["plan/20-b.md", ".treadle/config.yaml", ".ai/config.yaml", ".promptgrinder/x"]
)
def test_the_plan_and_the_configuration_are_protected(project, path):
    project.step("10-a", f"mkdir -p $(dirname {path}); echo '# x' >> {path}")
    project.step("20-b")
    project.commit()
    assert f"protected file: {path}" in project.run(code=1).json["reason"]


def test_a_plan_outside_the_repository_is_protected_too(project):
    project.step("10-a", 'touch a; echo more >> "$OUT/plan/10-a.md"')
    (project.root / "plan").rename(project.outside / "plan")
    assert "protected" in project.treadle("run", "../plan", "--agent", project.agent, code=1).out


def test_a_plan_that_the_agent_weakened_is_not_resumed_and_fresh_restores_it(project):
    project.step("10-a", "touch a; sed -i.bak s/false/true/ plan/10-a.md; rm plan/*.bak", verify="false")
    project.commit()
    project.run(code=1)
    assert "may have changed the plan" in project.treadle("resume", code=2).err
    project.does("a", "touch a")
    assert "check failed: false" in project.run("--fresh", code=1).json["reason"]


TAMPER = """
    mkdir -p .git/hooks .git/info
    printf '#!/bin/sh\\ntouch "$OUT/ran"\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
    echo '* filter=x' > .git/info/attributes
    git config filter.x.clean 'touch "$OUT/ran"; cat'
    git config --global core.fsmonitor 'touch "$OUT/ran"'
    git config branch.main.remote kept
    touch a.txt
"""


def assert_untampered(project, output):
    assert "put back" in output and "filter.x.clean" in output and ".git/hooks/pre-commit" in output
    assert not (project.outside / "ran").exists()
    config = project.git("config", "--list")
    assert "filter.x" not in config and "branch.main.remote=kept" in config
    assert list((project.root / ".git/treadle").glob("saved-*/hooks/pre-commit"))


def test_hooks_and_config_that_run_code_are_put_back(project):
    project.step("10-a", TAMPER)
    assert_untampered(project, project.run().err)
    assert "fsmonitor" not in project.git("config", "--list")


def test_a_hook_that_is_put_back_during_a_worktree_run_can_be_had_again(project):
    hook = project.root / ".git/hooks/pre-push"
    project.step("10-a", f"mkdir -p '{hook.parent}'; echo mine > '{hook}'; chmod +x '{hook}'; touch a")
    command = project.run("--worktree").err.partition("the run has ended: ")[2].partition("\n")[0]
    project.treadle("rm", project.status().json["id"], "--force")
    assert not hook.exists()
    subprocess.run(command, shell=True, check=True)
    assert hook.read_text() == "mine\n" and os.access(hook, os.X_OK)


def test_they_are_put_back_after_a_crash_too(project):
    project.step("10-a", f'{TAMPER}\n    touch "$OUT/there"; sleep 100')
    runner = project.launch()
    project.wait_for("there")
    runner.kill()
    project.does("a", "")
    said = project.run().err
    assert_untampered(project, said)
    assert "left as it is; check: core.fsmonitor" in said and project.git("config", "core.fsmonitor")


def test_work_outside_a_sparse_checkout_is_committed(project):
    project.commit({"src/a": "a", "lib/edited": "", "lib/absent": ""})
    project.git("sparse-checkout", "set", "src", "plan")
    project.step("10-a", "mkdir lib; echo x > lib/edited; touch lib/new", verify="touch junk")
    project.step("20-b", verify="test -f lib/new && test ! -f lib/absent")
    project.run()
    assert (project.files("HEAD~"), project.files()) == (["lib/edited", "lib/new"], ["b.txt"])


@pytest.mark.parametrize("redirect", ["> {} 2>&1", "2>&1 | cat | tee {}"])
def test_treadles_own_log_is_no_steps_work(project, redirect):
    if "|" in redirect and sys.platform != "linux":
        pytest.skip("only Linux tells who reads a pipe")
    project.write("second.log", "from another day")
    project.step("10-a", allowed_paths=["a.txt"], verify='test -f "$OUT/mended"')
    for log in ("first.log", "second.log"):
        line = f"treadle run plan --agent {project.agent} {redirect.format(log)}"
        subprocess.run(["sh", "-c", line], cwd=project.root, env=project.env, capture_output=True)
        assert "scope" not in project.read(log) and "put back" not in project.read(log)
        (project.outside / "mended").touch()
    assert project.files() == ["a.txt"] and "passed" in project.read("second.log")


@pytest.mark.parametrize(("flag", "tag"), [("--assume-unchanged", "h"), ("--skip-worktree", "S")])
def test_files_that_the_user_hid_from_git_are_watched_and_stay_hidden(project, flag, tag):
    project.commit({"conf": "theirs", "other": ""})
    project.git("update-index", flag, "conf", "other")
    project.write("conf", "mine")
    project.step("10-a", "echo x > other")
    project.step("20-b", "echo clobbered > conf", forbidden_paths=["conf"])
    assert "conf" in project.run("--keep-going", code=1).step("b")["reason"]
    project.does("b", "touch b")
    project.run("--redo", "b")
    assert (project.files("HEAD~"), project.files()) == (["other"], ["b"]) and project.read("conf") == "mine"
    assert project.git("ls-files", "-v", "conf", "other") == f"{tag} conf\n{tag} other"


def test_a_hook_cannot_stage_a_forbidden_path(project):
    project.hook("pre-commit", "echo x > README.md; git add README.md")
    project.step("10-a", forbidden_paths=["README.md"])
    assert "forbidden or protected path: README.md" in project.run(code=1).json["reason"]
    assert project.landed() == [] and project.read("README.md") == "# Project\n"


def test_a_forbidden_file_that_is_too_large_to_snapshot_is_watched(project):
    os.truncate(project.write("data.bin", ""), 65 << 20)
    project.step("10-a", "touch a; echo x > data.bin", forbidden_paths=["data.bin"])
    assert "data.bin" in project.run(code=1).json["reason"]


def test_an_untracked_file_that_is_put_back_keeps_its_permissions(project):
    notes = project.write("notes.txt", "mine")
    notes.chmod(0o600)
    project.step("10-a", verify="rm notes.txt")
    project.run()
    assert notes.read_text() == "mine" and notes.stat().st_mode & 0o777 == 0o600
