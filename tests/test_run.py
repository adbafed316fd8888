"""A plan's way from its files to its commits."""

import pytest
from harness import PASS


def test_each_step_is_checked_and_committed_once(project):
    project.step("10-a", verify="test -f a.txt", body="# Add the letter A\n")
    project.step("20-b", commit="fix: my own subject")
    project.commit()
    run = project.run()
    assert [(s["state"], s["proof"]) for s in run.json["steps"]] == [
        ("passed", "checked"),
        ("passed", "claimed"),
    ]
    assert run.step("b")["commits"] == [project.git("rev-parse", "HEAD")]
    assert project.git("log", "-1", "--format=%an%n%B", "HEAD~").strip().split("\n") == [
        "Test User",
        "feat: add the letter A",
        "",
        f"Treadle-Run: {run.json['id']}",
        "Treadle-Step: a",
        "Treadle-Proof: checked",
    ]
    assert project.git("log", "-1", "--format=%s") == "fix: my own subject"
    assert project.dirt == []
    assert len(project.kept()) == 2
    assert project.status().json == run.json


def test_the_first_line_says_whose_the_checkout_is(project):
    project.step("10-a")
    first = project.treadle("run", "plan", "--agent", project.agent).out.splitlines()[0]
    assert str(project.root) in first and "--worktree" in first


def test_a_false_claim_is_repaired_with_the_failure_in_the_prompt(project):
    check = "seq 100; echo want $((6 * 7)); grep -qx 3 n"
    project.step("10-a", "echo $TREADLE_ATTEMPT > n", verify=check, body="Count up.\n")
    run = project.run()
    assert run.attempts() == [
        ("run", "failed", "checks"),
        ("repair", "failed", "checks"),
        ("repair", "passed", None),
    ]
    prompt = project.prompt("a", 3)
    assert "Count up." in prompt and "want 42" in prompt and "\n> 5\n" not in prompt
    assert prompt.count("## Repair Instructions") == 1
    assert [project.git("show", f"{ref}:n") for ref in project.kept()] == ["1", "2", "3"]


def test_a_failure_shows_the_check_its_output_the_log_and_what_next(project):
    project.step("10-a", verify="echo broken-$((1 + 1)); exit 1")
    project.step("20-b")
    run = project.treadle("run", "plan", "--agent", project.agent, code=1)
    status = project.status()
    for expected in ("echo broken-", "broken-2", status.step()["log"], f"treadle resume {status.json['id']}"):
        assert expected in run.out
    assert status.states == ["failed", "pending"]
    assert project.calls == ["a"] * 3 and project.landed() == []
    assert project.read("a.txt") == "a\n"


def test_agents_and_checks_get_the_environment(project):
    show = 'echo "$MINE $OWN $TREADLE_RUN $TREADLE_STEP $TREADLE_ATTEMPT $TREADLE_LANE $(basename "$PWD")"'
    project.commit({"sub/x": ""})
    project.step(
        "10-a", f"{show} > seen", verify=f"{show} | cmp - seen", env={"OWN": "own"}, working_directory="sub"
    )
    run = project.run(MINE="mine")
    assert project.read("sub/seen") == f"mine own {run.json['id']} a 1 0 sub\n"


@pytest.mark.parametrize(
    "message",
    [
        "STATUS: BLOCKED\nNEXT_PROMPT_SAFE: no",
        "STATUS: partial\nNEXT_PROMPT_SAFE: yes",
        "STATUS: PASS\n`NEXT_PROMPT_SAFE: no`",
        "STATUS: BLOCKED, there is no key",
        "STATUS: PASS\nNEXT_PROMPT_SAFE: yes\nBAIL: security: a hole",
    ],
)
def test_bad_news_blocks_whatever_the_checks_say(project, message):
    project.step("10-a", f"touch a.txt\ncat <<'END'\n{message}\nEND\nexit", verify="test -f a.txt")
    run = project.run(code=3)
    assert (run.json["state"], run.states, project.landed(), project.calls) == (
        "blocked",
        ["blocked"],
        [],
        ["a"],
    )


def test_recovery_attempts_come_before_bad_news_counts(project):
    project.step("10-a", "touch a; [ $TREADLE_ATTEMPT = 3 ] || { echo 'STATUS: BLOCKED'; exit; }")
    assert [kind for kind, _, _ in project.run("--recovery-attempts", "2").attempts()] == [
        "run",
        "retry",
        "retry",
    ]
    assert "# Recovery Attempt" in project.prompt("a", 2)


def test_the_failure_report_is_stored_and_shown(project):
    report = "Failure category: environment-capability\nFailure summary: no database\nBlocking checks:\n"
    report += (
        "- migration: not run\n  - port closed\nNext action: start it\nSTATUS: BLOCKED\nNEXT_PROMPT_SAFE: no"
    )
    project.step("10-a", f"cat <<'END'\n{report}\nEND\nexit")
    stored = project.run(code=3).step()["failure_report"]
    assert (stored["category"], stored["summary"]) == ("environment-capability", "no database")
    assert stored["blocking_checks"] == ["migration: not run; port closed"]
    assert "Next action: start it" in project.treadle("status").out


@pytest.mark.parametrize(
    "ending", ["exit 1", "echo Done; exit", "echo '**STATUS: PASS**'; exit", f"{PASS}; {PASS}; exit"]
)
@pytest.mark.parametrize(("check", "code"), [("test -f a.txt", 0), ("true", 1), (None, 1)])
def test_only_checks_that_prove_the_change_override_an_error(project, ending, check, code):
    project.step("10-a", f"echo a > a.txt; {ending}", **({"verify": check} if check else {}))
    project.run(code=code)
    assert project.calls == ["a"]
    assert project.landed() == ([] if code else ["a"])
    assert project.read("a.txt") == "a\n"


def test_a_file_swapped_within_a_second_is_not_checked_from_stale_bytecode(project):
    project.commit({"m.py": "X = 1\n"})
    project.step("10-a", "echo 'X = 2' > m.py; exit 1", verify="python -c 'import m; assert m.X == 2'")
    assert project.run().step()["proof"] == "checked"


def test_an_implement_step_must_change_something(project):
    project.step("10-look", "", type="review")
    project.step("20-may", "", allow_empty=True)
    project.step("30-must", "")
    run = project.run(code=1)
    assert run.states == ["passed", "passed", "failed"]
    assert "changed nothing" in run.step("must")["reason"] and project.landed() == []


def test_a_gate_is_committed_and_ends_the_run_for_good(project):
    project.step(
        "10-a", "touch gap; printf 'STATUS: BLOCKED\\nNEXT_PROMPT_SAFE: no'; exit", gate_outcome="BLOCKED"
    )
    project.step("20-b")
    for run in (project.run(code=3), project.run(code=3), project.treadle("resume", "--json", code=3)):
        assert (run.json["reason"], run.states) == ("product-blocked", ["blocked", "pending"])
    assert project.landed() == project.calls == ["a"]
    assert project.run("--fresh", code=3).json["id"] != run.json["id"]


def test_a_gate_that_passes_has_failed(project):
    project.step("10-a", gate_outcome="BLOCKED", verify="test -f a.txt")
    assert project.run(code=1).attempts() == [("run", "failed", "gate")]


def test_a_check_that_cannot_start_stops_the_run_at_once(project):
    project.step("10-a", verify="no-such-program")
    assert project.run(code=1).attempts() == [("run", "failed", "fault")]


def test_a_check_that_hangs_has_failed_and_is_ended(project):
    project.step(
        "10-a", "echo $TREADLE_ATTEMPT > n", verify="grep -q 2 n || sleep 100", check_timeout="500ms"
    )
    assert project.run().attempts()[0] == ("run", "failed", "checks")
    assert project.processes() == []


@pytest.mark.parametrize(("key", "failure"), [("timeout", "timeout"), ("idle_timeout", "transport_timeout")])
def test_a_hung_agent_is_ended(project, key, failure):
    project.step("10-a", "sleep 100", **{key: "300ms"})
    assert project.run(code=1).attempts() == [("run", "failed", failure)]
    assert project.processes() == []


def test_what_a_check_writes_is_neither_committed_nor_charged_to_a_step(project):
    project.step("10-a", verify="echo junk > report.xml; echo junk >> README.md; echo junk >> a.txt")
    project.step("20-b", allowed_paths=["b.txt"])
    project.commit()
    run = project.run()
    assert (project.files("HEAD~"), project.files(), project.dirt) == (["a.txt"], ["b.txt"], [])
    assert project.read("a.txt") == "a\n"
    aside = next(ref for ref in project.kept() if ref.endswith("aside"))
    assert aside in run.err and project.git("show", f"{aside}:report.xml") == "junk"


def test_the_projects_verify_is_added_and_validation_runs_only_on_request(project):
    project.config(verify='echo project >> "$OUT/ran"')
    project.step("10-a", validation="false")
    assert project.run().step()["proof"] == "checked"
    assert "project" in (project.outside / "ran").read_text()
    project.does("a", "echo again > a.txt")
    assert "check failed: false" in project.run("--fresh", "--run-validation", code=1).json["reason"]


def test_no_commit_leaves_the_work_and_the_agents_commits_alone(project):
    project.write("README.md", "my edit\n")
    project.step("10-a", "echo a > a.txt; git add a.txt; git commit -qm mine", allowed_paths=["a.txt"])
    project.step("20-b", allowed_paths=["b.txt"])
    project.step("30-c", "echo more >> b.txt", allowed_paths=["b.txt"])
    run = project.run("--no-commit")
    assert project.git("log", "-1", "--format=%s") == "mine"
    assert run.step("a")["commits"] == [project.git("rev-parse", "HEAD")]
    assert project.dirt == [" M README.md", "?? b.txt", "?? plan/"]
    assert " b\n+more\n" in project.treadle("diff", "c").out
    assert project.run("--no-commit").json["id"] == run.json["id"] and project.calls == ["a", "b", "c"]


def test_a_detached_head_gets_the_commits(project):
    project.git("checkout", "--detach")
    project.step("10-a")
    assert project.run().json["branch"] is None
    assert (project.landed(), project.landed("main")) == (["a"], [])


def test_from_and_through_choose_steps_and_a_later_run_does_the_rest(project):
    for name in ("10-a", "20-b", "30-c"):
        project.step(name)
    assert project.run("--from", "20", "--through", "b").states == ["skipped", "passed", "skipped"]
    assert project.run().states == ["passed"] * 3
    assert project.calls == ["b", "a", "c"]


def test_work_orders_are_independent_and_start_a_new_run_each_time(project):
    project.step("x", "echo x > x.txt; exit 1")
    project.step("y", "echo y > y.txt; echo Done; exit")
    command = ("run", "plan/x.md", "plan/y.md", "--agent", project.agent, "--json")
    first = project.treadle(*command, code=1)
    assert first.states == ["failed", "passed"]
    assert project.files() == ["y.txt"] and not (project.root / "x.txt").exists()
    assert project.git("show", f"{first.step('x')['ref']}:x.txt") == "x"
    assert "Completion Report" not in project.prompt("y")
    assert project.treadle(*command, code=1).json["id"] != first.json["id"]


def test_a_work_order_that_is_run_again_does_not_take_its_leftovers_for_the_users_files(project):
    project.step("x", 'echo x > x.txt; test -f "$OUT/ok" || exit 1')
    project.treadle("run", "plan/x.md", "--agent", project.agent, code=1)
    (project.outside / "ok").touch()
    project.treadle("run", "plan/x.md", "--agent", project.agent)
    assert project.files() == ["x.txt"]


def test_work_orders_that_share_a_context_get_the_previous_answer(project):
    project.step("x", "echo The port is 81; exit")
    project.step("y")
    project.treadle("run", "plan/*.md", "--shared-context", "--agent", project.agent)
    assert "The port is 81" in project.prompt("y")


def test_the_demo_needs_no_account_and_no_git_identity(project):
    (project.outside / "home/.gitconfig").unlink()
    run = project.treadle("demo", "--json", cwd=project.outside)
    assert [[kind for kind, _, _ in run.attempts(s["id"])] for s in run.json["steps"]] == [
        ["run"],
        ["run", "repair"],
        ["run", "retry"],
    ]
    shown = project.treadle("demo").out
    assert shown.count("Treadle-Proof: checked") == 3 and "What to type next" in shown
