"""Reviewers that fail, write, cost money or are cut short."""

import json

import pytest
from harness import script

FINE = "echo 'VERDICT: PASS'"


def reviewer(project, code):
    script(project.bin / "critic", f'echo review >> "$OUT/calls"; cat > "$OUT/review"\n{code}')
    return "cmd:critic"


def test_it_sees_only_work_that_passed_its_checks_and_its_repairs_are_bounded(project):
    critic = reviewer(project, "echo 'No good.'; echo 'VERDICT: FAIL'")
    project.step("10-a", "echo $TREADLE_ATTEMPT > a.txt", verify="! grep 1 a.txt", review=critic)
    run = project.run(code=1)
    assert project.calls == ["a", "a", "review", "a", "review"] and not project.landed()
    assert "No good." in run.step()["failed_checks"][0]["output"]


@pytest.mark.parametrize("code", ["cat $OUT/review", f"{FINE}; exit 1"])
def test_no_verdict_is_no_pass_and_a_resume_pays_only_the_reviewer(project, code):
    project.step("10-a", "echo 'VERDICT: PASS' > a.txt", review=reviewer(project, code))
    assert project.run(code=1).attempts() == [("run", "failed", "reviewer")]
    assert not project.landed()
    reviewer(project, FINE)
    project.run()
    assert project.calls == ["a", "review", "review"] and project.landed() == ["a"]


def test_a_verdict_from_one_that_runs_into_the_timeout_is_no_pass(project):
    project.step("10-a", review=reviewer(project, "exit 1"))
    project.run(code=1)  # so that only the reviewer meets the timeout
    reviewer(project, f"{FINE}; sleep 600")
    project.config(timeout="1s")
    assert "timeout of 1 s" in project.run(code=1).json["reason"]
    assert project.calls.count("a") == 1 and not project.landed()


@pytest.mark.parametrize("flags", [(), ("--no-commit",), ("-j", "2")])
def test_what_it_writes_is_put_back(project, flags):
    mess = "echo mine > a.txt; rm README.md; touch new; git add -A; git commit -qm Mine; touch loose"
    project.step("10-a", review=reviewer(project, f"{mess}; {FINE}"))
    project.commit()
    project.run(*flags)
    assert project.read("a.txt") == "a\n" and "Mine" not in project.git("log")
    assert project.dirt == (["?? a.txt"] if "--no-commit" in flags else [])
    assert "--no-commit" in flags or project.files() == ["a.txt"]


def test_it_may_not_touch_a_protected_file_that_git_ignores(project):
    project.commit({".gitignore": ".env\n", ".env": "mine"})
    project.step("10-a", protect=[".env"], review=reviewer(project, f"rm .env; {FINE}"))
    assert "during the review" in project.run(code=1).json["reason"]


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_a_review_that_is_cut_short_is_made_again(project, how):
    cut = reviewer(project, 'echo mine > a.txt; touch "$OUT/reached"; sleep 600')
    project.step("10-a", review=cut, approve=True)
    runner = project.launch()
    project.wait_for("reached")
    getattr(runner, how)()
    project.finish(runner)
    reviewer(project, FINE)
    project.run(code=3)
    project.treadle("approve")
    project.run()
    assert project.calls == ["a", "review", "review"] and project.git("show", "HEAD:a.txt") == "a"


def test_a_persons_commit_during_the_review_is_kept(project):
    commit = "echo x > theirs; git add theirs; env -u GIT_REFLOG_ACTION git commit -qm Theirs theirs"
    project.step("10-a", verify="true", review=reviewer(project, f"{commit}; {FINE}"))
    project.run()
    assert project.files() == ["a.txt"] and project.files("HEAD~") == ["theirs"]
    assert project.calls == ["a", "review"]


def claude(project, *reviews):
    """A stand-in that costs $1 a call. As a reviewer it gives these results in turn, and then passes."""
    done = {"type": "result", "result": "STATUS: PASS\nNEXT_PROMPT_SAFE: yes", "total_cost_usd": 1}
    results = [done | result for result in ({}, *reviews, {"result": "VERDICT: PASS"})]
    (project.outside / "results").write_text("".join(json.dumps(result) + "\n" for result in results))
    body = """
        [ "$1" = --help ] && exec echo stream-json --permission-mode --resume --settings --model
        [ "$TREADLE_REVIEWING" ] || { touch $TREADLE_STEP; exec head -1 "$OUT/results"; }
        echo review >> "$OUT/calls"; head -$(($(wc -l < "$OUT/calls") + 1)) "$OUT/results" | tail -1
    """
    script(project.bin / "claude", body)
    for name in ("bwrap", "socat"):
        script(project.bin / name, "true")
    project.config(agent="claude:wren", review="claude:kite", recovery={"retry": {"base_delay_ms": 0}})


def test_an_outage_is_waited_out_and_a_muddle_retried_at_no_cost_in_attempts(project):
    claude(project, {"is_error": True, "result": "Overloaded"}, {"result": "Looks good!"})
    project.step("10-a")
    run = project.treadle("run", "plan", "--json")
    assert project.calls == ["review"] * 3 and run.attempts() == [("run", "passed", None)]
    assert run.json["usage"]["cost_usd"] == 4 and "waiting: until" in project.treadle("events").out


def test_its_spend_counts_and_work_does_not_land_unreviewed(project):
    claude(project)
    project.step("10-a")
    project.step("20-b")
    run = project.treadle("run", "plan", "--max-cost", "3", "--json", code=1)
    assert run.states == ["passed", "pending"] and project.landed() == ["a"]
    run = project.treadle("resume", "--max-cost", "9", "--json")
    spent = {one["model"]: one["usage"]["cost_usd"] for one in run.step("b")["usage_by_model"]}
    assert spent == {"wren": 1, "kite": 1} and run.step("b")["model"] == "wren"
