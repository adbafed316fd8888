"""What reaches the model, and what treadle makes of the answer."""

import base64
import json
import re

import pytest

PICTURE = "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAAAAADhZOFXAAAADElEQVR4nGNgoA4AAABIAAEuuDx+AAAAAElFTkSuQmCC"
#: What Claude Code charges for one of the stub's replies, on its default model.
PRICE = 0.00212


def usage(cli, replies):
    return {
        "input_tokens": 1000 * replies,
        "cached_input_tokens": 200 * replies,
        "output_tokens": 50 * replies,
        "reasoning_tokens": 0,
        "cost_usd": pytest.approx(PRICE * replies) if cli == "claude" else None,
    }


def test_a_step_passes_with_its_usage_and_the_model_that_ran(rig):
    rig.scripted("10-a", "write a.txt one", "shell cp a.txt b.txt", verify="grep -q one b.txt")
    rig.commit()
    step = rig.run().step()
    assert step["proof"] == "checked" and rig.files() == ["a.txt", "b.txt"]
    assert step["usage"] == usage(rig.cli, 3) and step["model"] == rig.requests()[-1]["model"]
    assert "$ cp a.txt b.txt" in rig.treadle("logs").out
    assert rig.litter() == [] and rig.processes() == []


def test_steps_share_a_conversation_unless_fresh_and_each_has_its_own_usage(rig):
    rig.scripted("10-a", "write apple.txt a")
    rig.scripted("20-b", "shell touch berry.txt")
    rig.scripted("30-c", "write cherry.txt c", context_mode="fresh")
    steps = rig.run().json["steps"]
    assert "apple" in json.dumps(rig.requests("berry")[0])
    assert "@stub write apple" not in json.dumps(rig.requests("cherry")[0])
    assert [step["usage"] for step in steps] == [usage(rig.cli, 2)] * 3


def test_the_model_and_the_effort_reach_the_request_also_in_a_resumed_conversation(rig):
    models = {"codex": ("first-model", "second-model"), "claude": ("opus", "sonnet")}[rig.cli]
    asked = [("apple", models[0], "low"), ("berry", models[1], "high")]
    for at, (name, model, effort) in enumerate(asked):
        rig.scripted(f"{at}-{name}", f"shell touch {name}", engine={"model": model, "effort": effort})
    run = rig.run()
    for name, model, effort in asked:
        request = rig.requests(name)[-1]
        assert model in request["model"] and run.step(name)["model"] == request["model"]
        assert request["reasoning" if rig.cli == "codex" else "output_config"]["effort"] == effort
    assert "switched" not in run.err


def test_images_reach_the_model_also_in_a_resumed_conversation(rig):
    rig.write("plan/a b.png", base64.b64decode(PICTURE))
    rig.scripted("10-a", "write apple.txt a", images=["a b.png"])
    rig.scripted("20-b", "write berry.txt b", images=["a b.png"])
    rig.run()
    assert [json.dumps(rig.requests(word)[-1]).count(PICTURE) for word in ("apple", "berry")] == [1, 2]


def test_web_search_is_offered_only_when_asked_for(rig):
    # Codex declares the tool in the request only for its older models.
    model = {"codex": "gpt-5.5", "claude": "sonnet"}[rig.cli]
    searches = {"apple": False, "berry": True, "cherry": False}
    for at, (name, search) in enumerate(searches.items()):
        rig.scripted(f"{at}-{name}", f"write {name} x", web_search=search, context_mode="fresh")
    rig.run("--model", model)
    for name, search in searches.items():
        request = json.dumps(rig.requests(name)[0])
        assert bool(re.search(r'"type": "web_search"|\\nWebSearch\b', request)) == search


def test_a_prompt_that_looks_like_a_slash_command_is_still_a_prompt(rig):
    rig.write("order.md", "/clear\n@stub write a.txt one\n@stub say Done.\n")
    rig.treadle("run", "order.md", "--agent", rig.cli)
    assert rig.files() == ["a.txt"]


def test_a_false_claim_is_repaired(rig):
    rig.scripted("10-a", rig.program("echo $TREADLE_ATTEMPT > a.txt"), verify="grep 2 a.txt")
    run = rig.run()
    assert run.attempts() == [("run", "failed", "checks"), ("repair", "passed", None)]
    assert rig.requests("Repair Instructions") and run.step()["usage"] == usage(rig.cli, 4)
