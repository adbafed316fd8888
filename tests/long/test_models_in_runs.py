"""The live catalog, escalation and usage by model, in whole runs."""

import json

import pytest
from harness import PASS, script

CODEX = """
import json, os, sys
out, args = os.environ["OUT"], sys.argv[1:]
say = lambda **message: print(json.dumps(message), flush=True)
if args[0] == "sandbox":
    sys.exit(print("sandbox [OPTIONS] [COMMAND]...") if "--help" in args else os.environ.get("NO_SANDBOX"))
if "--help" in args:
    sys.exit(print("--json --sandbox --cd --add-dir --config resume --model --image"))
model = args[args.index("--model") + 1] if "--model" in args else "catalog"
print(model + "+" * ("resume" in args), file=open(f"{out}/calls", "a"), flush=True)
if model == "catalog":
    for request in map(json.loads, sys.stdin if "BROKEN" not in os.environ else ()):
        page = {"data": [{"model": "wren", "inputModalities": ["text"]}], "nextCursor": "1"}
        page = {"data": [{"id": "kite"}]} if request.get("params", {}).get("cursor") else page
        say(method="noise")
        say(id=request.get("id"), result=page | {"config": {"model_provider": os.environ.get("PROVIDER")}})
    sys.exit()
open(os.environ.get("TREADLE_STEP", "note"), "w").write(model)
text = "VERDICT: PASS" if "TREADLE_REVIEWING" in os.environ else "STATUS: PASS\\nNEXT_PROMPT_SAFE: yes"
text = os.environ.get("ANSWER", text)
say(type="thread.started", thread_id=os.urandom(4).hex())
say(type="item.completed", item={"type": "agent_message", "text": text})
say(type="turn.completed", usage={"input_tokens": 100, "output_tokens": 0})
"""


@pytest.fixture
def codex(project):
    (project.outside / "codex.py").write_text(CODEX)
    script(project.bin / "codex", 'exec python -IS "$OUT/codex.py" "$@"')
    return project


def test_escalation_to_a_model_shows_who_worked_and_what_each_spent(codex):
    codex.config(agent="codex:wren", escalate=["kite"])
    codex.step("10-a", verify="grep kite a")
    codex.step("20-b")
    text = codex.treadle("run", "plan").out
    assert codex.calls == ["catalog", "wren", "wren+", "kite", "wren"]
    assert "escalated to codex:kite" in text and "by codex:kite" in text and "codex:wren  300 tokens" in text
    run = codex.status()
    assert [step["model"] for step in run.json["steps"]] == ["kite", "wren"]
    assert [(call["attempt"], call["model"]) for call in run.step("a")["calls"]][1:] == [
        (2, "wren"),
        (3, "kite"),
    ]
    spent = {one["model"]: one["usage"]["input_tokens"] for one in run.step("a")["usage_by_model"]}
    assert spent == {"wren": 200, "kite": 100}


def test_the_catalog_is_asked_before_anything_starts(codex):
    codex.write("plan/shot.png", "")
    codex.step("10-a", engine="codex:wren", images=["shot.png"])
    codex.step("20-b", engine="codex:kite", escalate=["kit"])
    said = codex.treadle("run", "plan", code=2).err
    assert "'wren' takes no images" in said and "does not offer the model 'kit'" in said
    assert codex.calls == ["catalog"]
    codex.step("10-a", engine="codex:wren")
    assert "may not cover your provider" in codex.treadle("validate", "plan", PROVIDER="ollama").text
    assert "could not be read" in codex.treadle("validate", "plan", BROKEN="1").text


def test_the_preflight_covers_every_agent_that_may_be_called(project):
    project.step("10-a", verify="true", escalate=["claude"], review="cmd:nobody")
    said = json.dumps(project.run(code=2).json)
    assert "'claude' was not found" in said and "'nobody' was not found" in said and not project.calls


def test_a_kill_does_not_undo_an_escalation(project):
    body = f'[ -e "$OUT/reached" ] || {{ touch "$OUT/reached"; sleep 600; }}; touch good; {PASS}'
    script(project.bin / "strong", body)
    project.step("10-a", verify="test -e good", escalate=["cmd:strong"])
    runner = project.launch()
    project.wait_for("reached")
    runner.kill()
    project.finish(runner)
    run = project.run()
    assert [call["agent"] for call in run.step()["calls"]] == ["cmd:agent"] * 2 + ["cmd:strong"] * 2
    assert project.calls == ["a", "a"] and project.landed() == ["a"]


def test_where_no_sandbox_can_start_the_remedy_that_is_named_works(codex):
    codex.config(agent="codex:wren", review="codex:kite")
    codex.step("10-a")
    codex.treadle("discover")
    codex.env["NO_SANDBOX"] = "no namespaces"
    for command, env in [
        (("run", "plan"), {}),
        (("roles", "enhance"), {"ANSWER": '{"recommendations": []}'}),
    ]:
        assert "--sandbox danger-full-access" in codex.treadle(*command, code=2).err
        codex.treadle(*command, "--sandbox", "danger-full-access", **env)
    assert codex.calls[-3:] == ["wren", "kite", "wren"] and codex.git("show", "HEAD:a") == "wren"
