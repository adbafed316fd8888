"""Each way in which a model's service fails."""

import shutil
import time
from datetime import datetime

import pytest
from harness import eventually


@pytest.mark.parametrize(
    ("fault", "failure"), [("auth", "provider_auth_claim"), ("quota", "quota"), ("model", "unknown_model")]
)
def test_what_no_retry_mends_stops_the_run(rig, fault, failure):
    rig.scripted("10-a", f"fail {fault}")
    rig.scripted("20-b", "write b.txt b")
    run = rig.run(*(["--model", "no-such-model"] if fault == "model" else []), code=1)
    assert run.attempts("a") == [("run", "failed", failure)] and run.states == ["failed", "pending"]


@pytest.mark.parametrize(
    ("fault", "failure", "then"),
    [
        ("rate_limit", "provider_rate_limit", "retry"),
        ("server_error", "provider_runtime_claim", "retry"),
        ("context", "context_full", "retry"),
        ("cut", "transport_disconnect", "resume"),
    ],
)
def test_a_passing_fault_is_recovered_from(rig, fault, failure, then):
    times = 2 if (rig.cli, fault) == ("claude", "cut") else 1  # it asks once more, without streaming
    rig.scripted("10-a", f"fail {fault} times={times}", "write a.txt a")
    assert rig.run().attempts() == [("run", "failed", failure), (then, "passed", None)]
    assert rig.files() == ["a.txt"]


@pytest.mark.parametrize("fault", ["usage_limit", "overloaded"])
def test_a_wait_spends_no_attempt(rig, fault):
    rig.scripted("10-a", f"fail {fault} for=3", "write a.txt a")
    run = rig.run()
    assert run.attempts() == [("run", "passed", None)] and "waiting: until" in run.err
    assert run.step()["usage"]["output_tokens"] == 100


def test_a_usage_limit_is_waited_out_until_its_reset(rig):
    rig.scripted("10-a", "fail usage_limit for=90000")
    before, runner = time.time(), rig.launch()
    until = eventually(lambda: rig.treadle("status", "--json", code=None).json.get("waiting_until"))
    assert before - 120 < datetime.fromisoformat(until).timestamp() - 90_000 < time.time() + 120
    rig.treadle("stop")
    rig.finish(runner, 130)


def test_an_unreachable_service_is_waited_for(rig):
    rig.scripted("10-a", "write a.txt a")
    rig.stop_serving()
    runner = rig.launch()
    eventually(lambda: "unreachable" in (rig.treadle("status", "--json", code=None).json.get("reason") or ""))
    rig.serve()
    assert rig.finish(runner, 0).attempts() == [("run", "passed", None)]


def test_a_lost_conversation_is_started_anew(rig):
    rig.scripted("10-a", "write a.txt a")
    rig.run()
    shutil.rmtree(rig.outside / "home" / {"codex": ".codex/sessions", "claude": ".claude/projects"}[rig.cli])
    rig.scripted("20-b", "write b.txt b")
    run = rig.run()
    assert run.attempts("b") == [("run", "passed", None)] and "no longer has its conversation" in run.err
    assert run.step("b")["usage"] == run.step("a")["usage"]
