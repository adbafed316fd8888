"""Hooks, signing, other people's commits, and what must be ready before an agent is paid."""

import os

import pytest
from harness import script

PERSON = "env -u GIT_REFLOG_ACTION git"


def test_what_a_hook_reformats_is_checked_and_committed(project):
    project.hook("pre-commit", "grep -q A a.txt && exit; echo A > a.txt; touch hook.log; exit 1")
    project.step("10-a", verify='echo once >> "$OUT/checks"; grep -q A a.txt')
    project.run()
    assert project.calls == ["a"] and (project.outside / "checks").read_text() == "once\n"
    assert project.git("show", "HEAD:a.txt") == "A" and project.files() == ["a.txt"]


def test_what_a_hook_restages_cannot_slip_past_the_checks(project):
    project.hook("pre-commit", "echo broken > a.txt; git add a.txt")
    project.step("10-a", verify="grep -qx a a.txt")
    project.run(code=1)
    assert project.landed() == []


def test_a_hook_sees_the_steps_files_staged(project):
    project.write("notes.txt", "mine")
    project.hook("pre-commit", 'git diff --cached --name-only > "$OUT/staged"')
    project.hook("post-commit", 'git log -1 --format=%s > "$OUT/after"; touch stamp')
    project.hook("commit-msg", 'echo "Signed-off-by: me" >> "$1"')
    project.step("10-a")
    project.step("20-b", allowed_paths=["b.txt"])
    project.run()
    assert (project.outside / "staged").read_text() == "b.txt\n"
    assert (project.outside / "after").read_text() == "feat: b\n"
    assert "Signed-off-by: me" in project.git("log", "-1", "--format=%B")


def test_a_lasting_refusal_is_a_failed_check_that_shows_the_hooks_output(project):
    project.hook("pre-commit", "echo no tabs please; exit 1")
    project.step("10-a")
    run = project.run(code=1)
    assert [failure for _, _, failure in run.attempts()] == ["hook"] * 3
    assert "no tabs please" in project.prompt("a", 2) and "no tabs please" in project.treadle("status").out
    assert project.landed() == []


def test_a_commit_msg_hook_is_tried_before_any_agent(project):
    project.hook("commit-msg", 'grep -q "^JIRA" "$1" || { echo needs a ticket; exit 1; }')
    project.step("10-a", commit="JIRA-1 a")
    project.step("20-b")
    refused = project.run(code=2).err
    assert "needs a ticket" in refused and "20-b.md" in refused and "10-a.md" not in refused
    assert project.calls == []


def test_signing_is_tried_before_any_agent_and_then_used(project):
    signer = script(project.bin / "signer", "echo no passphrase >&2; exit 2")
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "gpg.program", str(signer))
    project.step("10-a")
    assert "signing" in project.run(code=2).err and project.calls == []
    armour = "-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n"
    script(signer, f"cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '{armour}'")
    project.run()
    assert "gpgsig" in project.git("cat-file", "commit", "HEAD")


def test_all_that_is_not_ready_is_reported_together_and_nothing_starts(project):
    project.step("10-a", verfy="true")
    project.write("README.md", "changed")
    project.write(".git/index.lock", "")
    (project.outside / "home/.gitconfig").unlink()
    refused = project.treadle("run", "plan", code=2).err
    for expected in (
        "10-a.md:2",
        "'verify'",
        "git config --global user.name",
        "index.lock",
        "'codex' was not found",
    ):
        assert expected in refused
    assert "modified: README.md" in refused and not project.state.exists()


def test_a_repository_needs_a_first_commit(project):
    project.git("checkout", "--orphan", "new")
    project.step("10-a")
    assert "no first commit" in project.run(code=2).err


def test_a_lock_file_from_before_the_last_boot_is_removed(project):
    os.utime(project.write(".git/index.lock", ""), (1, 1))
    project.step("10-a")
    project.run()


@pytest.mark.parametrize("when", ["agent", "check"])
def test_a_persons_commit_during_a_step_stays_and_is_not_the_steps(project, when):
    commit = f"test -f mine || {{ echo x > mine; git add mine; {PERSON} commit -qm person mine; }}"
    keys = {"does": f"touch a.txt; {commit}"} if when == "agent" else {"verify": commit}
    project.step("10-a", allowed_paths=["a.txt"], **keys)
    project.run()
    assert project.git("log", "-2", "--format=%s").split("\n") == ["feat: a", "person"]
    assert project.files() == ["a.txt"] and project.read("mine") == "x\n" and project.dirt == ["?? plan/"]


def test_tangled_commits_block_and_nothing_is_rewritten(project):
    project.step(
        "10-a", f"touch a; git add a; git commit -qm agent; {PERSON} commit -q --allow-empty -m person"
    )
    assert "on top of the agent" in project.run(code=3).json["reason"]
    assert project.git("log", "-2", "--format=%s").split("\n") == ["person", "agent"]


def test_a_pushed_commit_is_never_rewritten(project):
    project.git("init", "--bare", str(project.outside / "remote"))
    project.git("remote", "add", "origin", str(project.outside / "remote"))
    project.step("10-a", "touch a; git add a; git commit -qm agent; git push -q origin main")
    project.run(code=3)
    assert project.git("log", "-1", "--format=%s") == "agent"


def test_an_agent_cannot_amend_away_a_persons_commit(project):
    before = project.git("rev-parse", "HEAD")
    project.step("10-a", "touch a; git add a; git commit -q --amend -m agent")
    project.run()
    assert project.git("rev-parse", "HEAD~") == before and project.files() == ["a"]


def test_checks_that_ask_git_see_the_tree_to_commit(project):
    project.write("notes.txt", "FIXME")
    project.step("10-a", "echo FIXME > new", verify="! git grep FIXME")
    assert "new:FIXME" in project.run(code=1).step()["failed_checks"][0]["output"]
    assert project.dirt == ["?? new", "?? notes.txt", "?? plan/"]


def test_a_kill_while_the_work_is_staged_resumes_cleanly(project):
    project.step("10-a", verify='test -f "$OUT/there" || { touch "$OUT/there"; sleep 100; }')
    runner = project.launch()
    project.wait_for("there")
    runner.kill()
    assert "A  a.txt" in project.dirt
    project.run()
    assert project.calls == project.landed() == ["a"] and project.dirt == ["?? plan/"]


def test_commits_that_an_agent_resets_the_branch_to_are_its_own(project):
    does = "git switch -qc tmp; echo x > README.md; git commit -qam agent; git checkout -qB main"
    project.step("10-a", does, forbidden_paths=["README.md"])
    assert "README.md" in project.run(code=1).json["reason"]
    assert project.git("rev-list", "--count", "main") == "1"


@pytest.mark.parametrize("who", ["check", "hook"])
def test_what_a_failing_check_or_hook_commits_is_taken_off_the_branch(project, who):
    commits = "touch junk; git add junk a.txt; git commit -qnm unchecked; false"
    if who == "hook":
        project.hook("pre-commit", commits)
    project.step("10-a", verify=commits if who == "check" else "true")
    project.run(code=1)
    assert project.git("rev-list", "--count", "main") == "1" and project.dirt == ["?? a.txt", "?? plan/"]


def test_a_secret_that_the_plans_commits_add_and_remove_fails_the_step(project):
    does = "echo $API_TOKEN > k; git add k; git commit -qm k; git rm -q k; git commit -qm gone; touch a"
    project.step("10-a", does)
    reason = project.run("--no-commit", code=1, API_TOKEN="sk-0123456789abcdef").json["reason"]
    assert "API_TOKEN in k, in the commits" in reason and "do not push" in reason


def test_what_a_message_hook_writes_is_no_steps_work(project):
    project.hook("commit-msg", "echo x >> msg.log")
    project.step("10-a", allowed_paths=["a.txt"])
    project.step("20-b", allowed_paths=["b.txt"])
    project.commit()
    project.run()
    assert (project.files("HEAD~"), project.files()) == (["a.txt"], ["b.txt"])
    assert project.dirt == ["?? msg.log"]


def test_the_time_budget_ends_a_lanes_wait_for_a_persons_edits(project):
    project.step("10-a", f"echo a > a.txt; echo mine > '{project.root}/a.txt'")
    run = project.run("--jobs", "2", "--max-time", "3s", code=1)
    assert "time budget ran out" in run.json["reason"] and project.read("a.txt") == "mine\n"
    (project.root / "a.txt").unlink()
    project.treadle("resume", "--max-time", "1h")
    assert project.calls == project.landed() == ["a"]
