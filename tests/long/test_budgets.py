"""Budgets cover the whole run."""

import json

import pytest
from harness import script


@pytest.fixture
def dear(project):
    """A stand-in for Claude Code that reports $1 and 1,000 tokens a call, at a step that never passes."""
    result = {"type": "result", "result": "STATUS: PASS\nNEXT_PROMPT_SAFE: yes", "total_cost_usd": 1}
    result["usage"] = {"input_tokens": 900, "output_tokens": 100}
    (project.outside / "result").write_text(json.dumps(result) + "\n")
    body = """
        [ "$1" = --help ] && exec echo stream-json --permission-mode --resume --settings --input-format
        echo "$TREADLE_STEP" >> "$OUT/calls"; date >> a.txt; cat "$OUT/result"
    """
    script(project.bin / "claude", body)
    project.env |= {"IS_SANDBOX": "1", "TREADLE_SANDBOX": "danger-full-access"}
    project.step("10-a", verify="false", recovery={"repair": {"max_attempts": 100}})
    return project


@pytest.mark.parametrize(
    ("flag", "limit", "more"), [("--max-cost", "3", "$5"), ("--max-tokens", "3k", "5,000")]
)
def test_a_budget_stops_the_run_is_kept_and_can_be_raised(dear, flag, limit, more):
    run = dear.treadle("run", "plan", flag, limit, "--json", code=1)
    assert len(dear.calls) == 3 and "budget" in run.json["reason"] and flag in run.json["next"]
    dear.treadle("resume", code=1)
    dear.treadle("run", "plan", code=1)
    assert len(dear.calls) == 3
    raised = dear.treadle("resume", flag, more, "--json", code=1)
    assert len(dear.calls) == 5 and raised.json["usage"]["cost_usd"] == 5
    assert [kind for kind, _, _ in raised.attempts()] == ["run"] + ["repair"] * 4


def test_time_lets_a_running_step_finish_and_starts_no_other(project):
    project.step("20-b")
    for seconds in (1, 8, 64):  # until the first step has started in time
        project.config(max_time=f"{seconds}s")
        project.step("10-a", f"sleep {seconds}; touch a")
        run = project.run("--fresh", code=1)
        if project.calls:
            break
    assert run.states == ["passed", "pending"]
    project.treadle("resume", code=1)
    project.treadle("resume", "--max-time", "1h")
    assert project.calls == ["a", "b"]


@pytest.mark.parametrize("flag", ["--max-cost", "--max-tokens"])
def test_a_budget_that_the_agent_cannot_measure_is_refused(project, flag):
    project.step("10-a")
    assert "does not report" in project.run(flag, "5", code=2).err
