"""Steps side by side, on a branch that is never red."""

from datetime import datetime

import pytest
from harness import eventually, script


def after(step):
    """Shell code that waits until a step has landed."""
    return f'until git log main --format=%B | grep -qx "Treadle-Step: {step}"; do sleep 0.02; done'


def meet(*steps):
    """Shell code that goes on only once all of these steps have started."""
    waits = " && ".join(f'[ -f "$OUT/at-{step}" ]' for step in steps)
    return f'touch "$OUT/at-$TREADLE_STEP"; until {waits}; do sleep 0.02; done'


def test_independent_steps_overlap_and_land_as_a_line(project):
    for name in ("10-a", "20-b"):
        project.step(
            name,
            f'{meet("a", "b")}; echo $TREADLE_LANE > $TREADLE_STEP.txt; echo "I am $TREADLE_STEP"',
            depends_on=[],
        )
    project.step("30-c", "cat a.txt b.txt | sort > c.txt; pwd > where", depends_on=["a", "b"])
    project.run("-j", "2")
    assert project.read("c.txt") == "1\n2\n" and project.read("where").startswith(str(project.state))
    assert "I am a" in project.prompt("c") and "I am b" in project.prompt("c")
    assert project.git("rev-list", "--merges", "HEAD") == "" and project.landed()[-1] == "c"
    assert project.dirt == ["?? plan/"] and len(project.git("worktree", "list").split("\n")) == 1


def test_there_are_no_waves_and_the_longest_chain_goes_first(project):
    project.step("10-slow", f"{after('c')}; touch slow", depends_on=[])
    project.step("20-spare", depends_on=[])
    project.step("30-a", depends_on=[])
    project.step("40-b")
    project.step("50-c", depends_on=["b"])
    project.does("spare", f"{after('c')}; touch spare")
    project.run("-j", "3")
    assert project.landed()[:3] == ["a", "b", "c"]
    project.step("60-x", depends_on=[])
    project.step("70-y", depends_on=[])
    project.step("80-z", "touch z", depends_on=[])
    project.step("90-zz", depends_on=["z"])
    project.does("x", f"{meet('x', 'z')}; touch x")
    project.does("z", f"{meet('x', 'z')}; touch z")
    project.run("-j", "2")
    assert set(project.calls[5:7]) == {"x", "z"}


def test_a_conflict_is_a_repair_on_top_of_the_new_tip_and_markers_never_pass(project):
    project.step("10-a", f"{meet('a', 'b')}; echo a > README.md", depends_on=[])
    mend = """case $TREADLE_ATTEMPT in
        1) echo b > README.md;;
        2) grep -v '^[<>]' README.md > half; mv half README.md;;
        3) echo ab > README.md;;
    esac"""
    project.step("20-b", f"{meet('a', 'b')}; {after('a')}; {mend}", depends_on=[])
    run = project.run("-j", "2")
    assert run.attempts("b") == [
        ("run", "failed", "conflict"),
        ("repair", "failed", "conflict"),
        ("repair", "passed", None),
    ]
    assert "README.md" in project.prompt("b", 2) and project.read("README.md") == "ab\n"


def test_a_file_that_one_lane_deletes_and_another_edits_is_a_conflict(project):
    project.step("10-a", f"{meet('a', 'b')}; rm README.md", depends_on=[])
    project.step("20-b", f"{meet('a', 'b')}; {after('a')}; echo b > README.md", depends_on=[])
    assert project.run("-j", "2").attempts("b")[0] == ("run", "failed", "conflict")


def test_steps_that_pass_alone_and_break_each_other_never_both_land(project):
    project.step("10-a", f"{meet('a', 'b')}; touch a.txt", verify="test ! -f b.txt", depends_on=[])
    project.step("20-b", f"{meet('a', 'b')}; {after('a')}; touch b.txt", depends_on=[])
    run = project.run("-j", "2", code=1)
    assert run.states == ["passed", "failed"] and project.landed() == ["a"]
    assert "test ! -f b.txt" in project.prompt("b", 2)
    assert project.files(run.step("b")["ref"]) == ["b.txt"]
    project.does("b", "mv b.txt c.txt")
    project.treadle("resume")
    assert project.files() == ["c.txt"]


def test_a_parallel_step_cannot_gut_a_test_to_get_past_the_gate(project):
    project.commit({"tests/run.sh": "test ! -f b.txt\n"})
    project.step("10-a", f"{meet('a', 'b')}; touch a.txt", verify="sh tests/run.sh", depends_on=[])
    project.step(
        "20-b", f"{meet('a', 'b')}; {after('a')}; touch b.txt; echo true > tests/run.sh", depends_on=[]
    )
    assert project.run("-j", "2", code=3).step("b")["proof"] == "edited-checks"


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_keep_going_skips_only_what_needs_the_failed_step(project, jobs):
    project.step("10-a", "touch a.txt; exit 1")
    project.step("20-after", "test ! -e a.txt && touch after")
    project.step("30-needs", depends_on=["a"])
    project.step("40-too", depends_on=["needs"])
    run = project.run("-j", jobs, "--keep-going", code=1)
    assert run.states == ["failed", "passed", "skipped", "skipped"]
    assert project.files(run.step("a")["ref"]) == ["a.txt"] and project.dirt == ["?? plan/"]
    project.does("a", "touch a.txt")
    project.treadle("resume")
    assert project.landed() == ["after", "a", "needs", "too"]


def test_a_failure_starts_no_new_step_and_lets_running_ones_land(project):
    project.step("10-a", f"{meet('a', 'b')}; exit 1", depends_on=[])
    project.step(
        "20-b",
        f"{meet('a', 'b')}; until treadle status | grep -q 'a  *failed'; do :; done; touch b",
        depends_on=[],
    )
    project.step("30-c", depends_on=[])
    assert project.run("-j", "2", code=1).states == ["failed", "passed", "pending"]


def test_other_lanes_go_on_while_one_waits_for_approval(project):
    project.step("10-a", approve=True, depends_on=[])
    project.step("20-b", depends_on=["a"])
    project.step("30-c", "until treadle status | grep -q decision; do :; done; touch c", depends_on=[])
    assert project.run("-j", "2", code=3).states == ["waiting", "pending", "passed"]
    project.treadle("approve")
    project.treadle("resume")
    assert project.landed() == ["c", "a", "b"] and project.calls.count("a") == 1


def test_a_landing_waits_for_a_persons_edits(project):
    project.step("10-a", f"{meet('a', 'person')}; echo a > README.md", depends_on=[])
    runner = project.launch("-j", "2")
    project.wait_for("at-a")
    project.write("README.md", "mine\n")
    (project.outside / "at-person").touch()
    assert "README.md" in eventually(
        lambda: (run := project.status().json)["state"] == "waiting" and run["reason"]
    )
    assert project.read("README.md") == "mine\n"
    project.git("checkout", "README.md")
    project.finish(runner, 0)
    assert project.read("README.md") == "a\n"


def test_check_jobs_limits_how_many_checks_run_at_once(project):
    project.config(check_jobs=1, jobs=3)
    for name in ("10-a", "20-b", "30-c"):
        project.step(name, verify='mkdir "$OUT/port" && sleep 0.1 && rm -r "$OUT/port"', depends_on=[])
    project.run()
    assert len(project.calls) == 3


def test_copy_and_setup_run_before_the_agent_and_setup_again_for_new_dependencies(project):
    setup = 'mkdir -p deps; cp deps.lock deps/installed; (sleep 100 & echo $! > "$OUT/server-$TREADLE_LANE")'
    project.config(copy=[".env"], setup=setup)
    project.commit({".gitignore": ".env\n", "deps.lock": "1\n"})
    project.write(".env", "A=1\n")
    ready = 'test -f .env && cmp deps.lock deps/installed && kill -0 $(cat "$OUT/server-$TREADLE_LANE")'
    project.step(
        "10-a", f"{ready} || exit 1; {meet('a', 'b')}; echo 2 > deps.lock", verify=ready, depends_on=[]
    )
    project.step(
        "20-b", f"{ready} || exit 1; {meet('a', 'b')}; {after('a')}; touch b", verify=ready, depends_on=[]
    )
    project.run("-j", "2")
    assert (project.files("HEAD~"), project.files(), len(project.calls)) == (["deps.lock"], ["b"], 2)
    assert project.processes() == []


def test_a_failing_setup_is_named_and_spends_no_repair(project):
    project.config(setup='echo no network; test -f "$OUT/ok"')
    project.step("10-a", verify="true")
    run = project.run("-j", "2", code=1)
    assert "setup failed" in run.json["reason"] and "no network" in run.step()["failed_checks"][0]["output"]
    assert run.attempts() == [] and run.step()["failure_report"]["category"] == "environment-capability"
    (project.outside / "ok").touch()
    assert project.run("-j", "2").attempts() == [("run", "passed", None)]


@pytest.fixture
def with_submodule(project):
    library = project.outside / "library"
    project.git("clone", ".", str(library))
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library), "lib")
    project.commit()
    project.git("-C", str(library), "rm", "README.md")
    project.git("-C", str(library), "commit", "-m", "later")
    return project


def test_a_submodule_is_there_at_its_pinned_commit(with_submodule):
    with_submodule.step("10-a", verify="test -f lib/README.md")
    with_submodule.run("-j", "2")
    assert with_submodule.files() == ["a.txt"] and with_submodule.dirt == ["?? plan/"]


def test_an_edit_inside_a_submodule_cannot_pass(with_submodule):
    with_submodule.step("10-a", "touch a; echo x >> lib/README.md")
    assert "submodule lib" in with_submodule.run(code=1).json["reason"]


def test_a_lane_has_huskys_hooks_and_its_agent_cannot_remove_them(project):
    project.commit({".husky/pre-commit": 'echo "$PWD" >> "$OUT/hooked"\n'})
    project.write(".husky/_/.gitignore", "*\n")
    script(project.root / ".husky/_/pre-commit", 'sh "$(dirname "$0")/../pre-commit"')
    project.git("config", "core.hooksPath", ".husky/_")
    project.step("10-a", "touch a; rm .husky/_/pre-commit")
    project.run("-j", "2")
    assert (project.outside / "hooked").read_text().strip().endswith("lane-1")


def test_a_limit_in_one_lane_holds_back_the_others(project):
    limit = {
        "kind": "rate_limit",
        "recovery": {"class": "provider_rate_limit", "retryable": True, "suggested_delay_ms": 3000},
    }
    slow = {"retry": {"jitter": False}}
    project.step(
        "10-a",
        simulate={"attempts": [{"error": limit}, {"writes": [{"path": "a"}]}]},
        recovery=slow,
        depends_on=[],
    )
    project.step(
        "20-b", simulate={"attempts": [{"writes": [{"path": "b"}]}]}, verify="sleep 0.3", depends_on=[]
    )
    project.step("30-c", simulate={"attempts": [{"writes": [{"path": "c"}]}]}, depends_on=["b"])
    out = project.treadle("run", "plan", "--agent", "simulated", "-j", "2").out
    events = project.treadle("events", "--json").json
    limited = next(at for at, event in enumerate(events) if event["type"] == "prompt.recovering")
    b_was_called = any((e["step"], e["type"]) == ("b", "attempt.started") for e in events[:limited])
    assert f"{'c' if b_was_called else 'b'}: waiting: until" in out
    next_call = next(event for event in events[limited:] if event["type"] == "attempt.started")
    held = datetime.fromisoformat(next_call["time"]) - datetime.fromisoformat(events[limited]["time"])
    assert held.total_seconds() > 2.5


def test_lanes_do_not_go_with_no_commit(project):
    project.step("10-a")
    assert "--no-commit" in project.run("-j", "2", "--no-commit", code=2).err


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_killed_lane_goes_on_with_its_work(project, jobs):
    project.step("10-a", 'echo half > a.txt; touch "$OUT/there"; sleep 100')
    project.step("20-b", "cp a.txt b.txt")
    runner = project.launch("-j", "2")
    project.wait_for("there")
    runner.kill()
    project.does("a", "echo rest >> a.txt")
    project.run("-j", jobs)
    assert project.read("b.txt") == "half\nrest\n" and project.files() == ["b.txt"]
